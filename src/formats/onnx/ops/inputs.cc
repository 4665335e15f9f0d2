#include "formats/onnx/ops/inputs.h"

namespace tercel::formats::onnx {

using namespace ir;

ValueId number_input(Context& c, size_t index, DType dtype) {
  const ValueId x = c.input(index);
  require(!c.b[x].type.is_static() || c.b[x].type.size() == 1, "expected one number as input ", index, ", got ",
          c.b[x].type);
  return cast(c.b, reshape(c.b, x, {1}), dtype);
}

Term ranked_input(Context& c, size_t index, int rank) {
  const Term x(c.b, c.input(index));
  require(x.rank() == rank, "expected input ", index, " to have ", rank, " dimensions, got the shape ",
          x.value().dims());
  return x;
}

Term ranked_float_input(Context& c, size_t index, int rank) {
  c.float_input(index);
  return ranked_input(c, index, rank);
}

int64_t positive_attribute(Context& c, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = fallback ? c.integer(name, *fallback) : c.attribute<int64_t>(name);
  require(value >= 1 && value <= kMaxElements, "expected a positive ", name, ", got ", value);
  return value;
}

}  // namespace tercel::formats::onnx
