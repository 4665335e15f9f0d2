#include "ir/ops/recurrent.h"

#include <limits>

#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

TEST(Recurrent, MatchesTheReference) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const ir::Recurrent op = {
        .cell = t.random.pick({Cell::kTanh, Cell::kRelu, Cell::kLstm, Cell::kGru, Cell::kGruResetFirst}),
        .reverse = seed % 2 == 0,
        .cell_limit = t.random.pick({0.5F, std::numeric_limits<float>::infinity()})};
    const int64_t steps = t.random.between(1, 4);
    const int64_t batch = seed % 10 == 0 ? 37 : t.random.between(1, 9);
    const int64_t units = t.random.between(1, seed % 3 == 0 ? 9 : 50);
    const int64_t gates = gate_count(op.cell) * units;
    const auto parameter = [&](const Shape& shape) { return seed % 7 == 0 ? t.input(shape) : t.constant(shape); };
    ir::ValueIds operands = {t.input({steps, batch, gates}), parameter({gates, units}),
                             seed % 4 == 1 ? ir::kNoValue : parameter({gates})};
    for (int i = 0; i < state_count(op.cell); ++i) operands.push_back(t.input({batch, units}));
    ir::ValueIds results = t.b.add_node(op, operands);
    results[0] = ir::reshape(t.b, results[0], {steps * batch, units});
    ASSERT_TRUE(t.matches(ir::concat(t.b, results), op.describe(), 2e-5));
  }
}

}  // namespace
}  // namespace tercel::test
