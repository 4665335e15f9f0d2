#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

::testing::AssertionResult softmax_matches(Trial& t, const Shape& shape, int axis) {
  const ir::Softmax op = {axis, t.random.pick({1.0F, 0.3F, 4.0F}), t.random.coin()};
  const Tensor x = wide_floats(t.random, shape, t.random.pick({1.0F, 10.0F, 1000.0F}), t.random.coin() ? 4 : 0);
  return t.matches(t.b.add(op, {t.input(x)}), "softmax", 2e-6);
}

TEST(Softmax, RowsOfEveryLength) {
  for (int seed = 0; seed < 280; ++seed) {
    Trial t(seed);
    ASSERT_TRUE(softmax_matches(t, {t.random.between(1, 40), seed < 70 ? seed % 5 + 1 : seed / 3 - 18}, 1));
  }
}

TEST(Softmax, Columns) {
  for (int seed = 0; seed < 100; ++seed) {
    Trial t(seed);
    ASSERT_TRUE(softmax_matches(t, {t.random.between(1, 3), t.random.between(1, 20), t.random.between(2, 70)}, 1));
  }
}

TEST(Softmax, LargeTensors) {
  int seed = 0;
  for (const Shape& shape : {Shape{9001, 2}, Shape{5003, 3}, Shape{2001, 11}, Shape{3, 20'011}, Shape{2, 150, 131}}) {
    for (int i = 0; i < 3; ++i) {
      Trial t(++seed);
      ASSERT_TRUE(softmax_matches(t, shape, 1));
    }
  }
}

}  // namespace
}  // namespace tercel::test
