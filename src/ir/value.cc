#include "ir/value.h"

#include "base/check.h"
#include "base/dtype.h"

namespace tercel::ir {

bool is_tracked(const TensorType& type) { return type.is_static() && type.size() <= kMaxTrackedElements; }

Dims Value::elements() const {
  require(is_integer(dtype()), "expected a list of integers, got ", type);
  if (!type.is_static()) unsupported("a list of sizes or axes must have a fixed length, got ", type);
  require(is_tracked(type), "expected a short list of sizes or axes, got ", type);
  if (known) return to_dims(to_vector<int64_t>(known));
  return partly_known.empty() ? Dims(type.size()) : partly_known;
}

std::optional<std::vector<int64_t>> Value::integers() const {
  if (!known || !is_integer(dtype())) return std::nullopt;
  return to_vector<int64_t>(known);
}

std::optional<double> Value::scalar() const {
  if (!known || known.size() != 1) return std::nullopt;
  return to_vector<double>(known)[0];
}

const Value& Operands::operator[](size_t index) const {
  require(has(index), "operand ", index, " is missing");
  return *values_[index];
}

void Operands::expect_at_most(size_t count) const {
  require(size() <= count, "expected at most ", count, " operands, got ", size());
}

void Operands::expect_same_dtype(size_t first, size_t last) const {
  const DType dtype = (*this)[first].dtype();
  for (size_t i = first + 1; i < last; ++i) {
    if (has(i)) require(values_[i]->dtype() == dtype, "the operands mix ", dtype, " and ", values_[i]->dtype());
  }
}

}  // namespace tercel::ir
