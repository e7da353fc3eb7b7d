#pragma once

#include <cuda_runtime_api.h>

#include "image/row_selection.h"
#include "tasks/decode.h"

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

// Set by the host to tell the GPU that a byte range of an upload is ready. It is in pinned memory, on its own cache
// line.
struct alignas(64) ReadyFlag {
  // Both are multiples of 16, and `end` is above 0.
  void set(uint64_t begin, uint64_t end) { __atomic_store_n(&range, begin << 32 | end, __ATOMIC_RELEASE); }

  uint64_t range = 0;
};

// Copies each part as soon as its flag is set, and clears the flag. Until then the stream waits.
void launchFetch(ReadyFlag* flags, size_t parts, const uint8_t* pinned, uint8_t* to, cudaStream_t stream);

// Writes the whole input tensor, padding included.
void launchPreprocess(const DeviceFrame& frame, const Sampling& plan, Precision precision, void* tensor,
                      cudaStream_t stream);

// In GPU memory. It must be zero before the first launch, and each launch resets it.
struct DecodeCounters {
  unsigned boxes;
  unsigned blocks;
};

// `boxes` has room for `maxCandidates()`. It and `count` may be pinned memory, which saves copying them back.
void launchDecode(const BoundOutput& output, DecodeCounters* counters, Box* boxes, unsigned* count,
                  cudaStream_t stream);

void launchEmptyKernel(cudaStream_t stream);

}  // namespace steadyframe
