#pragma once

#include <cuda_runtime_api.h>

#include "boxes/decode.h"
#include "image/row_selection.h"

namespace steadyframe {

// A plane in GPU memory. With a table, it holds only selected rows.
struct DevicePlane {
  const uint8_t* data = nullptr;
  size_t stride = 0;
  const RowSelection::RowIndex* rowTable = nullptr;
};

struct DeviceFrame {
  DevicePlane planes[kMaxPlanes];
};

// In pinned memory, on a cache line of its own: the host's word to the GPU that these bytes of an upload are in place.
struct alignas(64) PartMark {
  // Both are multiples of 16, and `end` is above 0.
  void set(uint64_t begin, uint64_t end) { __atomic_store_n(&range, begin << 32 | end, __ATOMIC_RELEASE); }

  uint64_t range = 0;
};

// Copies each part as soon as its mark is set, and clears the mark. Until then the stream waits.
void launchFetch(PartMark* marks, size_t parts, const uint8_t* pinned, uint8_t* to, cudaStream_t stream);

// Writes the whole input tensor, padding included.
void launchPreprocess(const DeviceFrame& frame, const Sampling& plan, Precision precision, void* tensor,
                      cudaStream_t stream);

// In GPU memory. Zero before the first launch; each launch leaves it so.
struct DecodeTally {
  unsigned boxes;
  unsigned blocks;
};

// `boxes` has room for `mostCandidates()`. It and `count` may be pinned memory, which saves copying them back.
void launchDecode(const BoundOutput& output, DecodeTally* tally, Box* boxes, unsigned* count, cudaStream_t stream);

void launchNothing(cudaStream_t stream);

}  // namespace steadyframe
