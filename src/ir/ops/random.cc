#include "ir/ops/random.h"

#include "base/check.h"

namespace tercel::ir {

std::string Random::describe() const {
  return text(distribution == Distribution::kUniform ? "random_uniform" : "random_normal", " seed=", seed);
}

TensorType Random::infer(const Operands& in) const {
  in.expect_at_most(2);
  require(is_integer(in[1].dtype()), "expected integer counters, got ", in[1].dtype());
  return {DType::kFloat64, in[0].elements()};
}

void Random::evaluate(Call& call) const {
  plain::random(distribution, seed, call.read<uint64_t>(1), call.write<double>());
}

}  // namespace tercel::ir
