#include "ir/ops/expect.h"

#include <cstring>

#include "base/check.h"

namespace tercel::ir {

std::string Expect::describe() const { return "expect else " + in_quotes(complaint); }

TensorType Expect::infer(const Operands& in) const {
  in.expect_at_most(2);
  require(in[1].dtype() == DType::kBool, "expected a bool condition, got ", in[1].dtype());
  return in[0].type;
}

void Expect::evaluate(Call& call) const {
  if (std::ranges::count(call.read<uint8_t>(1), 0) > 0) fail(ErrorKind::kInvalidInput, complaint);
  std::memcpy(call.output().data, call.input(0).data, call.output().size() * call.output().element_size());
}

}  // namespace tercel::ir
