#include "ir/ops/nonzero.h"

#include <algorithm>

#include "base/check.h"
#include "base/tensor_access.h"

namespace tercel::ir {

TensorType NonZero::infer(const Operands& in) const {
  in.expect_at_most(1);
  if (in[0].dtype() == DType::kComplex64) unsupported(describe(), " of ", in[0].dtype());
  return {DType::kInt64, {Dim::unknown(), in[0].rank()}};
}

std::vector<Tensor> NonZero::run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
  const Tensor& x = operands[0];
  const Shape shape = x.shape();
  std::vector<uint8_t> flags(x.size());
  convert(x.dtype(), x.data(), DType::kBool, flags.data(), flags.size());
  Tensor positions = TensorAccess::uninitialized(DType::kInt64, {std::ranges::count(flags, 1), shape.rank()});
  auto next = positions.mutable_values<int64_t>().begin();
  auto flag = flags.begin();
  for_each_position(shape, [&](const Shape& position) {
    if (*flag++ != 0) next = std::copy(position.begin(), position.end(), next);
  });
  return {positions};
}

}  // namespace tercel::ir
