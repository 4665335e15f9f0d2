#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tercel/export.h"

namespace tercel {

/// The type of a tensor's elements.
enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
  kComplex64,  ///< Pairs of float32.
};

/// The type's name as NumPy spells it: "float32", "uint8", "bool".
TERCEL_API std::string_view name_of(DType dtype);

/// Bytes in one element.
TERCEL_API size_t size_of(DType dtype);

/// The DType of a C++ arithmetic type.
template <class T>
requires std::is_arithmetic_v<T> &&(sizeof(T) <= 8) constexpr DType dtype_of() {
  using enum DType;
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kFloat32 : kFloat64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? kInt8 : kUInt8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? kInt16 : kUInt16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? kInt32 : kUInt32;
  return std::is_signed_v<T> ? kInt64 : kUInt64;
}

/// What the integers of a quantized tensor stand for: scale * (integer - zero point).
struct Quantization {
  /// One for the whole tensor, or one for each index of `axis`. Empty if the tensor isn't quantized.
  std::vector<float> scales;
  /// As many as there are scales.
  std::vector<int32_t> zero_points;
  int axis = 0;
};

/// A dense, row-major array. A Tensor is a handle: copies are cheap and share the elements.
class Tensor {
 public:
  /// A null handle, which converts to false. Everything else on it throws.
  Tensor() = default;

  /// A tensor of zeros.
  TERCEL_API Tensor(DType dtype, std::span<const int64_t> shape);
  Tensor(DType dtype, std::initializer_list<int64_t> shape) : Tensor(dtype, std::span(shape)) {}

  /// A copy of `values`, which must fill `shape` exactly.
  template <class T>
  static Tensor of(const std::vector<int64_t>& shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), shape);
    tensor.check_size(values.size());
    std::copy(values.begin(), values.end(), tensor.mutable_values<T>().begin());
    return tensor;
  }

  /// A read-only tensor over the caller's memory. The memory must stay valid while the tensor or a copy of it
  /// lives; `owner` is held for just that long. Elements that are not aligned to their size are copied.
  TERCEL_API static Tensor view(DType dtype, std::span<const int64_t> shape, const void* data,
                                std::shared_ptr<const void> owner = nullptr);

  explicit operator bool() const noexcept { return body_ != nullptr; }

  TERCEL_API DType dtype() const;
  TERCEL_API std::span<const int64_t> shape() const;
  /// The number of elements.
  TERCEL_API size_t size() const;
  size_t byte_size() const { return size() * size_of(dtype()); }

  TERCEL_API const void* data() const;
  /// Throws for a read-only tensor.
  TERCEL_API void* mutable_data();

  /// The elements. Throws unless `T` is the element type.
  template <class T>
  std::span<const T> values() const {
    check_dtype(dtype_of<T>());
    return {static_cast<const T*>(data()), size()};
  }
  template <class T>
  std::span<T> mutable_values() {
    check_dtype(dtype_of<T>());
    return {static_cast<T*>(mutable_data()), size()};
  }

 private:
  struct Body;
  friend struct TensorAccess;

  const Body& body() const;
  TERCEL_API void check_dtype(DType wanted) const;
  TERCEL_API void check_size(size_t given) const;

  std::shared_ptr<const Body> body_;
};

}  // namespace tercel
