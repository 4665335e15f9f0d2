#include "ir/ops/determinant.h"

#include "base/check.h"
#include "ir/plain/determinant.h"

namespace tercel::ir {

TensorType Determinant::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Dims& dims = in[0].dims();
  require(is_float(in[0].dtype()) && dims.size() >= 2 && dims.end()[-2].may_be(dims.back()),
          "expected square matrices of floats, got ", in[0].type);
  return in[0].type.with_dims({dims.begin(), dims.end() - 2});
}

void Determinant::evaluate(Call& call) const {
  const int64_t n = call.input(0).shape.back();
  plain::determinants(call.read<double>(0), n, call.write<double>(),
                      call.temporary<uint8_t>(plain::determinant_scratch_bytes(n)));
}

}  // namespace tercel::ir
