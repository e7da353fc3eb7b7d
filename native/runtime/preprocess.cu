#include <algorithm>

#include "runtime/kernels.h"
#include "runtime/resources.h"

// A block makes one run of samples along a stored row. It first copies the stretches of the rows that they lie between
// into shared memory. Each byte is then read from the frame once, in a wide load, which is what makes it fast to read
// pinned CPU memory in place: that is across PCIe on a discrete GPU, and uncached on a Jetson.
namespace steadyframe {
namespace {

constexpr int kThreads = 128;
constexpr int kLoadBytes = sizeof(uint4);
// Each thread loads one part of each stretch.
constexpr int kStretchBytes = kThreads * kLoadBytes;
// A kernel's arguments are limited to 4 KiB.
constexpr int kMaxJobs = 12;
// With antialiasing, neighbouring lines share half of their rows, so a block makes several.
constexpr int kAntialiasedLines = 4;

struct Job {
  // For each channel. Channels that share a plane share its stretches.
  Plane planes[3];
  cudaTextureObject_t textures[3];
  Sampling plan;
  int runLength;
};

template <int Count>
struct Jobs {
  Job of[Count];
};

// The two rows of one channel, in shared memory. They are indexed by a byte's position in the frame's row.
struct RowPair {
  const uint8_t* upper;
  const uint8_t* lower;
};

using Stretches = uint4[3][2][kThreads];

__device__ __forceinline__ void loadRows(const Job& job, Tap row, int firstColumn, int lastColumn, Stretches& stretches,
                                         RowPair (&rows)[3]) {
  // A load from CPU memory takes microseconds, so all are started before any is waited for.
  uint4 loaded[3][2] = {};
#pragma unroll
  for (int index = 0; index < 3; ++index) {
    const Channel channel = job.plan.channels[index];
    if (index > 0 && channel.plane == job.plan.channels[index - 1].plane) {
      rows[index] = rows[index - 1];
      continue;
    }
    // YUY2 has its chroma in the luma's plane, in steps of two columns.
    const Channel widest = channel.plane == job.plan.channels[2].plane ? job.plan.channels[2] : channel;
    const ByteRange bytes = bytesOfColumns(widest, firstColumn, lastColumn);
    const auto load = [&](int storedRow, int side) {
      const uint8_t* const start = job.planes[index].data + storedRow * job.planes[index].stride + bytes.begin;
      const int lead = reinterpret_cast<uintptr_t>(start) % kLoadBytes;
      if (static_cast<int>(threadIdx.x) * kLoadBytes < lead + bytes.end - bytes.begin) {
        loaded[index][side] = reinterpret_cast<const uint4*>(start - lead)[threadIdx.x];
      }
      return reinterpret_cast<const uint8_t*>(stretches[index][side]) + lead - bytes.begin;
    };
    const int upper = row.first >> rowShiftOf(channel.plane);
    const int lower = row.second >> rowShiftOf(channel.plane);
    rows[index].upper = load(upper, 0);
    rows[index].lower = lower == upper ? rows[index].upper : load(lower, 1);
  }
#pragma unroll
  for (int index = 0; index < 6; ++index) stretches[index / 2][index % 2][threadIdx.x] = loaded[index / 2][index % 2];
  __syncthreads();
}

// One channel's values in both rows. The texture unit could blend them too, but not with the CPU's rounding.
__device__ __forceinline__ int2 pixelsAt(const Job& job, int index, const RowPair (&rows)[3], int column, Tap row) {
  const Channel& channel = job.plan.channels[index];
  const int x = column >> channel.xShift;
  if (!job.textures[0]) {
    const int byte = x * channel.step + channel.offset;
    return {rows[index].upper[byte], rows[index].lower[byte]};
  }
  const auto fetch = [&](int y) {
    const uchar2 texel = tex2D<uchar2>(job.textures[index], x + 0.5f, (y >> rowShiftOf(channel.plane)) + 0.5f);
    return channel.offset == 0 ? texel.x : texel.y;
  };
  return {fetch(row.first), fetch(row.second)};
}

// A block's part of one axis of the input, and the samples in it. The rest of it is padding.
struct Part {
  __device__ Part(int begin, int length, int inputLength, int padded, int samples)
      : begin(begin),
        end(min(begin + length, inputLength)),
        padded(padded),
        firstSample(max(begin - padded, 0)),
        lastSample(min(end - padded, samples) - 1) {}

  __device__ bool hasSamples() const { return firstSample <= lastSample; }
  __device__ bool isSampled(int at) const { return at - padded == nearestSample(at) && hasSamples(); }
  __device__ int nearestSample(int at) const { return min(max(at - padded, firstSample), lastSample); }

  int begin, end, padded, firstSample, lastSample;
};

// The grid is the runs of a line, the input's lines, and the jobs. A line is a column of the input for a transposed
// frame, and otherwise a row.
__device__ __forceinline__ Part runOf(const Job& job) {
  const Sampling& plan = job.plan;
  return Part(blockIdx.x * job.runLength, job.runLength, plan.transposed ? plan.input.height : plan.input.width,
              plan.transposed ? plan.box.top : plan.box.left, plan.columns.samples);
}

__device__ __forceinline__ Part linesOf(const Sampling& plan, int count) {
  return Part(blockIdx.y * count, count, plan.transposed ? plan.input.width : plan.input.height,
              plan.transposed ? plan.box.left : plan.box.top, plan.rows.samples);
}

// Writes one pixel of the input. `channel` is called only if it is sampled, and gives a value after both blends.
template <class Element, class Channels>
__device__ __forceinline__ void storePixel(const Sampling& plan, Element* tensors, int line, int along, bool sampled,
                                           Channels&& channel) {
  float values[3] = {plan.padding[0], plan.padding[1], plan.padding[2]};
  if (sampled) {
    const int a = channel(0), b = channel(1), c = channel(2);
#pragma unroll
    for (int plane = 0; plane < 3; ++plane) values[plane] = mixColour(plan.mixes[plane], a, b, c);
  }
  Element* const tensor = tensors + static_cast<size_t>(blockIdx.z) * 3 * plan.input.width * plan.input.height;
#pragma unroll
  for (int plane = 0; plane < 3; ++plane) {
    store(tensor[plan.transposed ? plan.indexOf(plane, line, along) : plan.indexOf(plane, along, line)], values[plane]);
  }
}

template <int Count, class Element>
__global__ void __launch_bounds__(kThreads) resizeBilinear(const Jobs<Count> jobs, Element* tensors) {
  __shared__ Stretches stretches;
  const Job& job = jobs.of[Count == 1 ? 0 : blockIdx.z];
  const Sampling& plan = job.plan;
  const Part run = runOf(job), line = linesOf(plan, 1);
  if (run.begin >= run.end || line.begin >= line.end) return;

  const bool sampled = run.hasSamples() && line.hasSamples();
  Tap row{};
  RowPair rows[3] = {};
  if (sampled) row = tapAt(plan.rows, line.firstSample);
  if (sampled && !job.textures[0]) {
    const Tap one = tapAt(plan.columns, run.firstSample), other = tapAt(plan.columns, run.lastSample);
    loadRows(job, row, min(one.first, other.first), max(one.second, other.second), stretches, rows);
  }
  for (int along = run.begin + threadIdx.x; along < run.end; along += kThreads) {
    const bool isSampled = sampled && run.isSampled(along);
    const Tap column = isSampled ? tapAt(plan.columns, along - run.padded) : Tap{};
    storePixel(plan, tensors, line.begin, along, isSampled, [&](int index) {
      const int2 left = pixelsAt(job, index, rows, column.first, row);
      const int2 right = pixelsAt(job, index, rows, column.second, row);
      return blend(blend(left.x, left.y, row.weight), blend(right.x, right.y, row.weight), column.weight);
    });
  }
}

// Every thread of the block must call this, with the columns of its own sample. The rows pass through shared memory two
// at a time. Each is summed along those columns once, and then added to all the lines that it belongs to.
__device__ __forceinline__ void averageRows(const Job& job, const Part& lines, const Support& columns,
                                            float (&means)[kAntialiasedLines][3]) {
  __shared__ Stretches stretches;
  __shared__ Support rowsOfLine[kAntialiasedLines], ends[2];
  const int thread = threadIdx.x;
  if (thread < kAntialiasedLines)
    rowsOfLine[thread] = supportAt(job.plan.rows, lines.nearestSample(lines.begin + thread));
  if (thread == 0 || thread == kThreads - 1) ends[thread != 0] = columns;
  __syncthreads();
  const int firstColumn = min(ends[0].first, ends[1].first), lastColumn = max(ends[0].last, ends[1].last);
  const int firstRow = min(rowsOfLine[0].first, rowsOfLine[kAntialiasedLines - 1].first);
  const int lastRow = max(rowsOfLine[0].last, rowsOfLine[kAntialiasedLines - 1].last);

  // An even row shares its chroma with the next.
  for (int y = firstRow & ~1; y <= lastRow; y += 2) {
    const Tap row{max(y, firstRow), min(y + 1, lastRow), 0};
    RowPair rows[3] = {};
    if (!job.textures[0]) loadRows(job, row, firstColumn, lastColumn, stretches, rows);
    int2 sums[3] = {};
    for (int x = columns.first; x <= columns.last; ++x) {
#pragma unroll
      for (int index = 0; index < 3; ++index) {
        const int2 pixels = pixelsAt(job, index, rows, x, row);
        sums[index].x += columns.heightAt(x) * pixels.x;
        sums[index].y += columns.heightAt(x) * pixels.y;
      }
    }
#pragma unroll
    for (int line = 0; line < kAntialiasedLines; ++line) {
      const float upper = fmaxf(rowsOfLine[line].weightOf(row.first), 0);
      const float lower = row.second > row.first ? fmaxf(rowsOfLine[line].weightOf(row.second), 0) : 0;
#pragma unroll
      for (int index = 0; index < 3; ++index) means[line][index] += upper * sums[index].x + lower * sums[index].y;
    }
    __syncthreads();
  }
}

// A run has at most one sample for each thread. Where a region is enlarged, this is the same as the bilinear resize.
template <class Element>
__global__ void __launch_bounds__(kThreads) resizeAntialiased(const Jobs<kMaxJobs> jobs, Element* tensors) {
  const Job& job = jobs.of[blockIdx.z];
  const Part run = runOf(job), lines = linesOf(job.plan, kAntialiasedLines);
  if (run.begin >= run.end || lines.begin >= lines.end) return;

  const int along = run.begin + threadIdx.x;
  float means[kAntialiasedLines][3] = {};
  float scale = 0;
  if (run.hasSamples() && lines.hasSamples()) {
    const Support columns = supportAt(job.plan.columns, run.nearestSample(along));
    averageRows(job, lines, columns, means);
    scale = columns.unit * kWeightOne * kWeightOne;
  }
#pragma unroll
  for (int offset = 0; offset < kAntialiasedLines; ++offset) {
    const int line = lines.begin + offset;
    if (along >= run.end || line >= lines.end) return;
    storePixel(job.plan, tensors, line, along, run.isSampled(along) && lines.isSampled(line),
               [&](int index) { return __float2int_rn(means[offset][index] * scale); });
  }
}

// The most samples whose pixels fit in a stretch, with room for alignment and for the taps at both ends.
int runLengthOf(const Sampling& plan, int lineLength, bool antialias) {
  constexpr int kSpareColumns = 6;
  const int longest = antialias ? kThreads : lineLength;
  const int64_t columns =
      (kStretchBytes - kLoadBytes) / plan.channels[0].step - kSpareColumns - (antialias ? 2 * kMaxSupportRadius : 0);
  if (plan.columns.span <= columns * kWeightOne) return longest;
  return std::min<int64_t>(longest, 1 + columns * kWeightOne * plan.columns.samples / plan.columns.span);
}

template <int Count>
void launch(const PreprocessJob* first, size_t count, const InputSpec& input, void* tensors, cudaStream_t stream) {
  Jobs<Count> jobs{};
  dim3 grid(1, 1, count);
  for (size_t index = 0; index < count; ++index) {
    const auto& [pixels, plan] = first[index];
    Job& job = jobs.of[index];
    for (int channel = 0; channel < 3; ++channel) {
      job.planes[channel] = pixels.planes[plan.channels[channel].plane];
      job.textures[channel] = pixels.textures[plan.channels[channel].plane];
    }
    job.plan = plan;
    const int lineLength = plan.transposed ? plan.input.height : plan.input.width;
    const int lines = plan.transposed ? plan.input.width : plan.input.height;
    job.runLength = runLengthOf(plan, lineLength, input.antialias);
    grid.x = std::max(grid.x, blocksFor(lineLength, job.runLength));
    grid.y = std::max(grid.y, blocksFor(lines, input.antialias ? kAntialiasedLines : 1));
  }
  withPixels(input.precision, tensors, [&](auto* elements) {
    if constexpr (Count == kMaxJobs) {
      if (input.antialias) return resizeAntialiased<<<grid, kThreads, 0, stream>>>(jobs, elements);
    }
    resizeBilinear<<<grid, kThreads, 0, stream>>>(jobs, elements);
  });
  checkCuda(cudaGetLastError(), "launching the pre-processing kernel");
}

}  // namespace

void launchPreprocess(const std::vector<PreprocessJob>& jobs, const InputSpec& input, void* tensor,
                      cudaStream_t stream) {
  // A launch with fewer arguments starts sooner.
  if (jobs.size() == 1 && !input.antialias) return launch<1>(jobs.data(), 1, input, tensor, stream);
  for (size_t first = 0; first < jobs.size(); first += kMaxJobs) {
    launch<kMaxJobs>(&jobs[first], std::min<size_t>(kMaxJobs, jobs.size() - first), input,
                     static_cast<uint8_t*>(tensor) + first * input.bytes(), stream);
  }
}

}  // namespace steadyframe
