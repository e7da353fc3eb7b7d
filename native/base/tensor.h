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

enum class Precision { kFloat32, kFloat16 };

constexpr size_t bytesOf(Precision precision) {
  return precision == Precision::kFloat16 ? sizeof(Half) : sizeof(float);
}

// Calls `use` with `data` as a pointer to its real element type.
template <class Use>
void withElements(Precision precision, void* data, Use&& use) {
  if (precision == Precision::kFloat16) {
    use(static_cast<Half*>(data));
  } else {
    use(static_cast<float*>(data));
  }
}

}  // namespace steadyframe
