#include "ir/ops/fft.h"

#include "base/check.h"
#include "ir/plain/fft.h"

namespace tercel::ir {

TensorType Fft::infer(const Operands& in) const {
  in.expect_at_most(1);
  require(is_float(in[0].dtype()) && in[0].rank() >= 2 && in[0].dims().back().may_be(2),
          "expected floats of shape [..., n, 2], got ", in[0].type);
  return in[0].type;
}

void Fft::evaluate(Call& call) const {
  const Shape& shape = call.input(0).shape;
  const int64_t length = shape[shape.rank() - 2];
  plain::fft(inverse, call.read<double>(0), length, call.write<double>(),
             call.temporary<uint8_t>(plain::fft_scratch_bytes(length)));
}

}  // namespace tercel::ir
