#include "image/row_selection.h"

#include <cstring>

namespace steadyframe {
namespace {

constexpr size_t kCacheLine = 64;

constexpr size_t wholeLines(size_t bytes) {
  return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

}  // namespace

void RowSelection::select(const FrameView& frame, const Axis& rows) {
  const int planeCount = layoutOf(frame.format).planeCount;
  const Axis downwards{rows.length, rows.samples, false};
  tables_.assign(static_cast<size_t>(planeCount) * rows.length, 0);
  rows_.clear();
  end_ = wholeLines(tables_.size() * sizeof(RowIndex));

  for (int plane = 0; plane < planeCount; ++plane) {
    const int rowBytes = extentOf(frame.format, frame.size, plane).rowBytes;
    const size_t tableStart = static_cast<size_t>(plane) * rows.length;
    planes_[plane] = {tableStart * sizeof(RowIndex), end_, wholeLines(rowBytes)};
    int lastTaken = -1;
    RowIndex taken = 0;
    for (int sample = 0; sample < rows.samples; ++sample) {
      const Tap tap = tapAt(downwards, sample);
      for (const int pictureRow : {tap.first, tap.second}) {
        const int row = pictureRow >> rowShiftOf(plane);
        if (row <= lastTaken) continue;
        lastTaken = row;
        tables_[tableStart + row] = taken++;
        rows_.push_back({frame.planes[plane].data + row * frame.planes[plane].stride, end_, rowBytes});
        end_ += planes_[plane].stride;
      }
    }
  }
}

void RowSelection::copyTables(uint8_t* to) const {
  memcpy(to, tables_.data(), tables_.size() * sizeof(RowIndex));
}

void RowSelection::copyRows(size_t begin, size_t end, uint8_t* to) const {
  for (size_t index = begin; index < end; ++index) {
    const Row& row = rows_[index];
    memcpy(to + row.offset, row.source, row.bytes);
  }
}

}  // namespace steadyframe
