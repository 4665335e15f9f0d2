#include "ir/ops/layer_norm.h"
#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

using namespace ir;

TEST(LayerNorm, MatchesTheReference) {
  for (int seed = 0; seed < 100; ++seed) {
    Trial t(seed);
    const Shape shape{t.random.between(1, 40), t.random.between(1, 3),
                      t.random.between(3, t.random.pick({20, 400, 1500}))};
    const LayerNorm norm{t.random.pick({1, 2}), t.random.pick({1e-5F, 0.1F}), t.random.coin()};
    const auto parameter = [&] {
      return t.random.coin() ? t.constant({element_count(shape.slice(norm.axis, 3))}) : kNoValue;
    };
    const ValueId x = binary_scalar(t.b, BinaryKind::kAdd, t.input(shape), 3);
    ASSERT_TRUE(t.matches(t.b.add(norm, {x, parameter(), parameter()}), "_norm"));
  }
}

// Matrices of [batch, heads, rows, columns], perhaps from another order.
ValueId heads(Trial& t, const Shape& shape) {
  const Shape order = t.random.pick<Shape>({{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 2, 3, 1}, {2, 0, 1, 3}});
  return transpose(t.b, t.input(permute(shape, inverse_permutation(order))), order);
}

ValueId times_matrices(Trial& t, ValueId a, Shape b) {
  const bool transpose_b = t.random.coin();
  if (transpose_b) std::swap(b[2], b[3]);
  if (t.random.between(0, 3) == 0) b[1] = 1;
  return t.b.add(MatMul{transpose_b}, {a, heads(t, b)});
}

TEST(Attention, MatchesTheReference) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const auto size = [&](int64_t most) { return t.random.between(0, 7) == 0 ? 1 : t.random.between(1, most); };
    const Shape scores{size(2), size(4), size(60), size(90)};
    const int64_t depth = size(40);
    ValueId x = heads(t, {scores[0], scores[1], scores[2], depth});
    if (t.random.coin()) x = binary_scalar(t.b, BinaryKind::kMul, x, 0.7);
    x = times_matrices(t, x, {scores[0], scores[1], depth, scores[3]});
    if (t.random.coin()) x = binary_scalar(t.b, BinaryKind::kDiv, x, 3);
    if (t.random.coin()) {
      Shape mask = scores.slice(t.random.pick({0, 0, 2}), 4);
      for (int64_t& extent : mask) extent = t.random.coin() ? extent : 1;
      x = binary(t.b, BinaryKind::kAdd, x, t.input(mask));
    }
    x = times_matrices(t, t.b.add(Softmax{3}, {x}), {scores[0], scores[1], scores[3], size(80)});
    ASSERT_TRUE(
        t.matches(transpose(t.b, x, t.random.pick<Shape>({{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 1, 3, 2}})), "attention"));
  }
}

}  // namespace
}  // namespace tercel::test
