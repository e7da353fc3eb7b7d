#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/half.h"

namespace steadyframe {

struct TensorInfo {
  std::string name;
  std::string type;  // As ONNX spells it.
  std::vector<int64_t> shape;
  size_t elementBytes = 0;

  size_t bytes() const {
    size_t total = elementBytes;
    for (const int64_t side : shape) total *= static_cast<size_t>(side);
    return total;
  }
};

struct ModelDescription {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

struct TensorMemory {
  void* data = nullptr;
  size_t bytes = 0;
};

// Prevents a detector's settings from making it read or write outside its tensors.
inline void requireMatch(bool matches) {
  if (!matches) throw std::invalid_argument("the detector's settings do not match the network's tensors");
}

enum class Precision { kFloat32, kFloat16, kUint8, kInt32, kInt64 };

constexpr size_t bytesOf(Precision precision) {
  constexpr size_t kBytes[] = {4, 2, 1, 4, 8};
  return kBytes[static_cast<int>(precision)];
}

// Calls `use` with floating-point `data` as a pointer to its real element type.
template <class Use>
void withElements(Precision precision, void* data, Use&& use) {
  if (precision == Precision::kFloat16) {
    use(static_cast<Half*>(data));
  } else {
    use(static_cast<float*>(data));
  }
}

// The same for an image tensor, which may also be uint8.
template <class Use>
void withPixels(Precision precision, void* data, Use&& use) {
  if (precision == Precision::kUint8) {
    use(static_cast<uint8_t*>(data));
  } else {
    withElements(precision, data, use);
  }
}

}  // namespace steadyframe
