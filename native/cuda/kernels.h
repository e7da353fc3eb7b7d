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
