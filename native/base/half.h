#pragma once

#include <cstdint>
#include <cstring>

#include "base/portable.h"

namespace steadyframe {

// An IEEE float16. The conversions have no branches, so loops over them vectorise.
struct Half {
  uint16_t bits;
};

template <class To, class From>
SF_HOST_DEVICE To bitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

SF_HOST_DEVICE float toFloat(float value) {
  return value;
}

SF_HOST_DEVICE float toFloat(Half value) {
  const int32_t magnitude = value.bits & 0x7fff;
  const uint32_t subnormal = bitCast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  const uint32_t rebiased = (magnitude << 13) + (magnitude >= 0x7c00 ? 224 << 23 : 112 << 23);
  return bitCast<float>((magnitude < 0x400 ? subnormal : rebiased) | (value.bits & 0x8000u) << 16);
}

SF_HOST_DEVICE void store(float& to, float value) {
  to = value;
}

// Rounds to nearest. For finite values within float16's range, as pixels are.
SF_HOST_DEVICE void store(Half& to, float value) {
  const uint32_t sign = bitCast<uint32_t>(value) >> 16 & 0x8000u;
  const uint32_t magnitude = bitCast<uint32_t>(value * 0x1p-112f) & 0x7fffffffu;
  to.bits = static_cast<uint16_t>(sign | (magnitude + 0xfffu + (magnitude >> 13 & 1u)) >> 13);
}

}  // namespace steadyframe
