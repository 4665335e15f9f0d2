#include "formats/mnn/context.h"

namespace tercel::formats::mnn {

const Operand& Context::operand(size_t index) const {
  require(has_input(index), "input ", index, " is missing");
  return inputs_[index];
}

ir::ValueIds Context::inputs() const {
  ir::ValueIds values;
  for (size_t i = 0; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

ir::ValueId Context::input_of_rank(size_t index, int rank) const {
  const ir::ValueId x = input(index);
  require(b[x].rank() == rank, "expected ", rank, " axes in input ", index, ", got ", b[x].type);
  return x;
}

ir::ValueId Context::list_input(size_t index) const {
  const ir::ValueId x = input(index);
  require(is_integer(b[x].dtype()), "expected integers in input ", index, ", got ", b[x].type);
  return cast(b, b[x].rank() == 1 ? x : reshape(b, x, {-1}), DType::kInt64);
}

std::vector<int64_t> Context::known_integers(size_t index, std::string_view what) const {
  const auto integers = b[list_input(index)].integers();
  if (!integers) unsupported(what, " that only a run decides");
  return *integers;
}

}  // namespace tercel::formats::mnn
