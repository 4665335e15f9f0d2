#include "ir/ops/bitcast.h"

#include <cstring>

#include "base/check.h"

namespace tercel::ir {

std::string Bitcast::describe() const { return text("bitcast to=", to); }

TensorType Bitcast::infer(const Operands& in) const {
  in.expect_at_most(1);
  const auto from_size = static_cast<int64_t>(size_of(in[0].dtype()));
  const auto to_size = static_cast<int64_t>(size_of(to));
  Dims dims = in[0].dims();
  if (from_size > to_size) dims.emplace_back(from_size / to_size);
  if (from_size < to_size) {
    require(!dims.empty() && dims.back().may_be(to_size / from_size), "expected a last axis of ", to_size / from_size,
            " to make ", to, " of ", in[0].type);
    dims.pop_back();
  }
  return {to, dims};
}

void Bitcast::evaluate(Call& call) const {
  const View& result = call.output();
  if (to == DType::kBool) return convert(DType::kUInt8, call.input(0).data, to, result.data, result.size());
  std::memcpy(result.data, call.input(0).data, result.size() * result.element_size());
}

}  // namespace tercel::ir
