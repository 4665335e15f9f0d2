#include "ir/type.h"

#include "base/check.h"

namespace tercel::ir {

Dim Dim::symbol(std::string name) {
  Dim dim;
  dim.symbol_ = std::make_shared<const std::string>(std::move(name));
  return dim;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_add(a.number(), b.number());
  return a.is(0) ? b : b.is(0) ? a : Dim::unknown();
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_mul(a.number(), b.number());
  return a.is(1) ? b : b.is(1) ? a : Dim::unknown();
}

Dim better_known(const Dim& a, const Dim& b) { return a.is_number() || (a.is_symbol() && !b.is_number()) ? a : b; }

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : 1;
    const Dim y = back <= b.size() ? b[b.size() - back] : 1;
    require(x.is(1) || y.is(1) || x.may_be(y), "the shapes ", a, " and ", b, " can't be broadcast together");
    // Of two different open dimensions either may turn out to be 1, so the result is neither.
    Dim& dim = result[result.size() - back];
    if (x.is(1) || y.is(1)) {
      dim = x.is(1) ? y : x;
    } else if (x.is_number() || x.is(y)) {
      dim = x;
    } else if (y.is_number()) {
      dim = y;
    }
  }
  return result;
}

bool all_numbers(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_number(); });
}

bool same_dims(const Dims& a, const Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Dim& x, const Dim& y) { return x.is(y); });
}

Shape to_shape(const Dims& dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.number());
  return shape;
}

bool fits(const Tensor& tensor, const TensorType& type) {
  return tensor && tensor.dtype() == type.dtype &&
         std::ranges::equal(type.dims, tensor.shape(), [](const Dim& dim, int64_t size) { return dim.may_be(size); });
}

void check_type(const TensorType& type) {
  Shape smallest;
  check_rank(type.dims.size());
  for (const Dim& dim : type.dims) smallest.push_back(dim.is_number() ? dim.number() : 1);
  element_count(smallest);
}

std::string to_text(const Dim& dim) {
  return dim.is_number() ? std::to_string(dim.number()) : dim.is_symbol() ? printable(dim.name()) : "?";
}

std::string to_text(const TensorType& type) { return text(type.dtype, type.dims); }

}  // namespace tercel::ir
