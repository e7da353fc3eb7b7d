#include "runtime/kernels.h"
#include "runtime/resources.h"

namespace steadyframe {
namespace {

constexpr int kTileWidth = 32;
constexpr int kTileHeight = 8;
constexpr int kDecodeThreads = 64;
constexpr int kFetchThreads = 1024;
constexpr int kLoadsInFlight = 4;

constexpr unsigned blocksFor(int items, int perBlock) {
  return (items + perBlock - 1) / perBlock;
}

__global__ void __launch_bounds__(kFetchThreads) fetch(ReadyFlag* flags, const uint4* from, uint4* to) {
  __shared__ uint64_t range;
  if (threadIdx.x == 0) {
    volatile uint64_t& flag = flags[blockIdx.x].range;
    uint64_t seen;
    while ((seen = flag) == 0) continue;
    __threadfence();
    flag = 0;
    range = seen;
  }
  __syncthreads();

  // A load from the host takes microseconds, so all are started before any is waited for.
  const unsigned begin = (range >> 32) / sizeof(uint4);
  const unsigned end = static_cast<uint32_t>(range) / sizeof(uint4);
  for (unsigned first = begin + threadIdx.x; first < end; first += kLoadsInFlight * kFetchThreads) {
    uint4 loaded[kLoadsInFlight];
#pragma unroll
    for (unsigned load = 0, at = first; load < kLoadsInFlight; ++load, at += kFetchThreads) {
      if (at < end) loaded[load] = __ldcv(from + at);
    }
#pragma unroll
    for (unsigned load = 0, at = first; load < kLoadsInFlight; ++load, at += kFetchThreads) {
      if (at < end) to[at] = loaded[load];
    }
  }
}

__device__ __forceinline__ const uint8_t* rowOf(const DevicePlane& plane, int row) {
  return plane.data + (plane.rowTable ? plane.rowTable[row] : row) * plane.stride;
}

__device__ __forceinline__ int sampleChannel(const DevicePlane& plane, const Channel& channel, Tap column, Tap row) {
  const int rowShift = rowShiftOf(channel.plane);
  const uint8_t* const upper = rowOf(plane, row.first >> rowShift) + channel.offset;
  const uint8_t* const lower = rowOf(plane, row.second >> rowShift) + channel.offset;
  const int left = (column.first >> channel.xShift) * channel.step;
  const int right = (column.second >> channel.xShift) * channel.step;
  return blend(blend(upper[left], lower[left], row.weight), blend(upper[right], lower[right], row.weight),
               column.weight);
}

// The plane of each channel, looked up beforehand: a kernel that indexes its arguments copies them to local memory.
struct ChannelPlanes {
  DevicePlane of[3];
};

template <class Element>
__global__ void preprocess(const ChannelPlanes planes, const Sampling plan, Element* tensor) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= plan.input.width || y >= plan.input.height) return;

  float values[3] = {plan.padding[0], plan.padding[1], plan.padding[2]};
  const int boxX = x - plan.box.left;
  const int boxY = y - plan.box.top;
  if (boxX >= 0 && boxX < plan.box.width && boxY >= 0 && boxY < plan.box.height) {
    const Tap column = tapAt(plan.columns, plan.transposed ? boxY : boxX);
    const Tap row = tapAt(plan.rows, plan.transposed ? boxX : boxY);
    const int a = sampleChannel(planes.of[0], plan.channels[0], column, row);
    const int b = sampleChannel(planes.of[1], plan.channels[1], column, row);
    const int c = sampleChannel(planes.of[2], plan.channels[2], column, row);
#pragma unroll
    for (int plane = 0; plane < 3; ++plane) values[plane] = mixColour(plan.mixes[plane], a, b, c);
  }
#pragma unroll
  for (int plane = 0; plane < 3; ++plane) store(tensor[plan.indexOf(plane, x, y)], values[plane]);
}

template <class Element>
__global__ void decode(const BoundOutput output, DecodeCounters* counters, Box* boxes, unsigned* count) {
  const int candidate = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = output.everyClass ? candidate / output.candidatesPerRow() : candidate;
  Box box;
  if (row < output.rows && decodeRow<Element>(output, row, candidate - row * output.candidatesPerRow(), box)) {
    boxes[atomicAdd(&counters->boxes, 1)] = box;
  }

  // The last block to finish reports the count and resets the counters, which saves a copy and a memset.
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicInc(&counters->blocks, gridDim.x - 1) == gridDim.x - 1) {
    *count = atomicExch(&counters->boxes, 0);
  }
}

__global__ void emptyKernel() {}

}  // namespace

void launchFetch(ReadyFlag* flags, size_t parts, const uint8_t* pinned, uint8_t* to, cudaStream_t stream) {
  fetch<<<parts, kFetchThreads, 0, stream>>>(flags, reinterpret_cast<const uint4*>(pinned),
                                             reinterpret_cast<uint4*>(to));
  checkCuda(cudaGetLastError(), "launching the fetching kernel");
}

void launchPreprocess(const DeviceFrame& frame, const Sampling& plan, Precision precision, void* tensor,
                      cudaStream_t stream) {
  ChannelPlanes planes;
  for (int index = 0; index < 3; ++index) planes.of[index] = frame.planes[plan.channels[index].plane];
  const dim3 tile(kTileWidth, kTileHeight);
  const dim3 tiles(blocksFor(plan.input.width, kTileWidth), blocksFor(plan.input.height, kTileHeight));
  withPixels(precision, tensor,
             [&](auto* elements) { preprocess<<<tiles, tile, 0, stream>>>(planes, plan, elements); });
  checkCuda(cudaGetLastError(), "launching the pre-processing kernel");
}

void launchDecode(const BoundOutput& output, DecodeCounters* counters, Box* boxes, unsigned* count,
                  cudaStream_t stream) {
  const unsigned blocks = blocksFor(output.maxCandidates(), kDecodeThreads);
  if (output.scores.precision == Precision::kFloat16) {
    decode<Half><<<blocks, kDecodeThreads, 0, stream>>>(output, counters, boxes, count);
  } else {
    decode<float><<<blocks, kDecodeThreads, 0, stream>>>(output, counters, boxes, count);
  }
  checkCuda(cudaGetLastError(), "launching the decoding kernel");
}

void launchEmptyKernel(cudaStream_t stream) {
  emptyKernel<<<1, 1, 0, stream>>>();
  checkCuda(cudaGetLastError(), "launching the wake-up kernel");
}

}  // namespace steadyframe
