#include "ir/ops/top_k.h"

#include "base/check.h"
#include "ir/plain/top_k.h"

namespace tercel::ir {

std::string TopK::describe() const { return text("top_k axis=", axis, greatest ? "" : " least"); }

std::vector<TensorType> TopK::infer(const Operands& in) const {
  in.expect_at_most(2);
  check_axis(axis, in[0].rank());
  const Dims counts = in[1].elements();
  require(counts.size() == 1, "expected one number for k, got ", in[1].type);
  const Dim& k = counts[0];
  Dims dims = in[0].dims();
  require(!k.is_number() || (k.number() >= 0 && (!dims[axis].is_number() || k.number() <= dims[axis].number())),
          "can't take ", k, " of ", dims[axis], " elements");
  dims[axis] = k;
  return {in[0].type.with_dims(dims), {DType::kInt64, dims}};
}

void TopK::evaluate(Call& call) const {
  const AxisSplit along = split_at(call.input(0).shape, axis);
  with_work_type(call.input(0).dtype(), [&]<class T>(T) {
    plain::top_k(greatest, call.read<T>(0), along.size, along.inner, call.write<T>(kValues),
                 call.write<int64_t>(kIndices), call.temporary<uint8_t>(plain::top_k_scratch_bytes(along.size)));
  });
}

}  // namespace tercel::ir
