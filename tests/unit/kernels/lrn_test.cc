#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

TEST(Lrn, MatchesTheReference) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const ir::Lrn op = {.before = t.random.pick({0, 1, 2, 5, 17, 1000}),
                        .after = t.random.pick({0, 1, 2, 5, 17, 1000}),
                        .bias = t.random.pick({0.0F, 1.0F, 2.0F}),
                        .alpha = t.random.pick({1e-4F, 1.0F}),
                        .beta = t.random.pick({0.5F, 0.75F, 0.75F, 1.0F, 0.6F})};
    const Shape shape = {seed % 20 == 0 ? 701 : t.random.between(1, 40), t.random.between(1, 70)};
    const Tensor x = wide_floats(t.random, shape, t.random.pick({1.0F, 300.0F}), seed % 2 * 3);
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(x)}), "lrn", 2e-6));
  }
}

}  // namespace
}  // namespace tercel::test
