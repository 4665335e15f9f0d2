#include "base/dtype.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/check.h"

namespace tercel {
namespace {

// On the way to a narrower float. An inexact result is odd, so that it never looks like a tie to the second rounding.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  const uint32_t truncated = std::bit_cast<uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return std::bit_cast<float>(truncated | 1);
}

struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    const auto sign = static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16 & 0x8000);
    const float magnitude = std::fabs(value);
    const auto word = std::bit_cast<uint32_t>(magnitude);
    uint32_t bits = 0;
    if (std::isnan(value)) {
      bits = 0x7E00;
    } else if (magnitude >= 65520.0F) {
      bits = 0x7C00;
    } else if (magnitude < 0x1p-14F) {
      bits = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
    } else {
      bits = (word - (112U << 23) + 0xFFF + (word >> 13 & 1)) >> 13;
    }
    return {static_cast<uint16_t>(sign | bits)};
  }

  float widen() const {
    const uint32_t body = bits & 0x7FFFU;
    const float magnitude = body < 0x400     ? static_cast<float>(body) * 0x1p-24F
                            : body >= 0x7C00 ? std::bit_cast<float>(body << 13 | 0x7F800000)
                                             : std::bit_cast<float>((body << 13) + (112U << 23));
    return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | (bits & 0x8000U) << 16);
  }
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>(std::isnan(value) ? word >> 16 | 0x40 : (word + 0x7FFF + (word >> 16 & 1)) >> 16)};
  }
  float widen() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

// Files may hold any byte for true, which a C++ bool may not.
struct Bool {
  uint8_t byte;

  template <class T>
  static Bool from(T value) {
    return {static_cast<uint8_t>(value != 0)};
  }
  uint8_t widen() const { return byte != 0 ? 1 : 0; }
};

template <class To, class From>
To convert_one(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert_one<To>(value.widen());
  } else if constexpr (std::is_same_v<To, Bool> || (std::is_class_v<To> && std::is_same_v<From, float>)) {
    return To::from(value);
  } else if constexpr (std::is_class_v<To>) {
    return To::from(round_to_odd(static_cast<double>(value)));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Body>
void with_element_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::kFloat32: return body(float{});
    case DType::kFloat64: return body(double{});
    case DType::kFloat16: return body(Float16{});
    case DType::kBFloat16: return body(BFloat16{});
    case DType::kInt8: return body(int8_t{});
    case DType::kInt16: return body(int16_t{});
    case DType::kInt32: return body(int32_t{});
    case DType::kInt64: return body(int64_t{});
    case DType::kUInt8: return body(uint8_t{});
    case DType::kUInt16: return body(uint16_t{});
    case DType::kUInt32: return body(uint32_t{});
    case DType::kUInt64: return body(uint64_t{});
    case DType::kBool: return body(Bool{});
    case DType::kComplex64: unsupported("arithmetic on complex64");
  }
}

}  // namespace

std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 14> kNames = {"float32", "float64", "float16", "bfloat16", "int8",
                                                       "int16",   "int32",   "int64",   "uint8",    "uint16",
                                                       "uint32",  "uint64",  "bool",    "complex64"};
  return kNames.at(static_cast<size_t>(dtype));
}

size_t size_of(DType dtype) {
  if (dtype == DType::kComplex64) return 2 * sizeof(float);
  size_t size = 0;
  with_element_type(dtype, [&](auto element) { size = sizeof(element); });
  return size;
}

void convert(DType from, const void* source, DType to, void* target, size_t count) {
  with_element_type(from, [&]<class From>(From) {
    with_element_type(to, [&]<class To>(To) {
      for (size_t i = 0; i < count; ++i)
        static_cast<To*>(target)[i] = convert_one<To>(static_cast<const From*>(source)[i]);
    });
  });
}

}  // namespace tercel
