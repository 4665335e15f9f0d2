#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "tercel/tensor.h"

namespace tercel::ir {

// An integer that is a number, a named symbol or unknown: a dimension, or an element of a computed shape.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  static Dim unknown() { return {}; }
  static Dim symbol(std::string name);

  bool is_number() const { return number_.has_value(); }
  bool is_symbol() const { return symbol_ != nullptr; }
  int64_t number() const { return number_.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  // Empty unless this is a symbol.
  std::string_view name() const { return symbol_ ? *symbol_ : std::string_view(); }

  // Whether the two are certain to be the same. An unknown is not even the same as itself.
  bool is(const Dim& other) const {
    return is_number() ? number_ == other.number_ : is_symbol() && other.is_symbol() && *symbol_ == *other.symbol_;
  }
  // Whether the two can turn out to be the same.
  bool may_be(const Dim& other) const { return !is_number() || !other.is_number() || number_ == other.number_; }

 private:
  std::optional<int64_t> number_;
  std::shared_ptr<const std::string> symbol_;
};

using Dims = std::vector<Dim>;

// Checked arithmetic that keeps a symbol where it can.
Dim operator+(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);

// Of two dimensions that must be equal: a number before a symbol, and that before an unknown.
Dim better_known(const Dim& a, const Dim& b);

// NumPy's rule. Throws if the two can't be broadcast.
Dims broadcast(const Dims& a, const Dims& b);

bool all_numbers(const Dims& dims);
bool same_dims(const Dims& a, const Dims& b);
inline Dims to_dims(std::span<const int64_t> numbers) { return {numbers.begin(), numbers.end()}; }
// All must be numbers.
Shape to_shape(const Dims& dims);

// The rank is always known.
struct TensorType {
  DType dtype = DType::kFloat32;
  Dims dims;

  int rank() const { return static_cast<int>(dims.size()); }
  bool is_static() const { return all_numbers(dims); }
  // These three need a static type.
  Shape shape() const { return to_shape(dims); }
  int64_t size() const { return element_count(shape()); }
  int64_t byte_size() const { return size() * static_cast<int64_t>(size_of(dtype)); }

  // This type with other dimensions.
  TensorType with_dims(Dims new_dims) const {
    TensorType type = *this;
    type.dims = std::move(new_dims);
    return type;
  }
};

inline TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), to_dims(tensor.shape())}; }

// Whether the tensor, which may be null, has the element type, the rank and the fixed dimensions.
bool fits(const Tensor& tensor, const TensorType& type);

// Throws if no tensor can have this type.
void check_type(const TensorType& type);

std::string to_text(const Dim& dim);
std::string to_text(const TensorType& type);

}  // namespace tercel::ir
