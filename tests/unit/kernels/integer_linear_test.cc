#include "unit/kernels/random_quantized.h"

namespace tercel::test {
namespace {

using namespace ir;

constexpr int kIntegerSeeds = 300;

TEST(IntegerConv, EqualsTheReference) {
  for (int seed = 0; seed < kIntegerSeeds; ++seed) {
    Trial t(seed);
    const bool is_large = seed % 25 == 0;
    const RandomWindow w(t.random, is_large ? 6 : 14);
    const int64_t groups = t.random.pick({1, 1, 1, 2, 3});
    const int64_t inputs =
        is_large ? t.random.between(100, 300) : t.random.pick<int64_t>({4, 16, t.random.between(1, 20)});
    const int64_t outputs = groups * t.random.between(1, (is_large ? 500 : 80) / groups);
    Quantized q(t, outputs, inputs * element_count(w.taps));
    const ValueId sums = t.b.add(
        Conv{w.window, groups, q.factors},
        q.operands(around(t.random.pick({1, 1, 2}), w.input, groups * inputs), around(outputs, w.taps, inputs)));
    ASSERT_TRUE(t.matches(q.maybe_requantize(sums), groups > 1 && inputs == 1 ? "" : "conv"));
  }
}

TEST(IntegerDepthwise, EqualsTheReference) {
  for (int seed = 0; seed < kIntegerSeeds; ++seed) {
    Trial t(seed);
    const RandomWindow w(t.random, 24);
    const int64_t channels = t.random.between(2, t.random.pick({10, 40, 150}));
    const int64_t outputs = channels * t.random.pick({1, 1, 1, 2, 3});
    Quantized q(t, outputs, element_count(w.taps), true);
    const ValueId sums =
        t.b.add(Conv{w.window, channels, q.factors},
                q.operands(around(t.random.pick({1, 1, 2}), w.input, channels), around(outputs, w.taps, 1)));
    ASSERT_TRUE(t.matches(q.requantize(sums), "depthwise"));
  }
}

TEST(IntegerConvTranspose, EqualsTheReference) {
  for (int seed = 0; seed < kIntegerSeeds / 3; ++seed) {
    Trial t(seed);
    RandomWindow w(t.random, 6);
    w.leave_some_result();
    const int64_t groups = t.random.pick({1, 1, 2});
    const int64_t inputs = t.random.between(1, 9);
    const int64_t outputs = groups * t.random.between(1, 12);
    Quantized q(t, outputs, inputs);
    q.factors.weight_zeros.resize(1);
    const ValueId sums =
        t.b.add(ConvTranspose{w.window, groups, {}, q.factors},
                q.operands(around(t.random.pick({1, 2}), w.input, groups * inputs), around(outputs, w.taps, inputs)));
    ASSERT_TRUE(t.matches(sums, "conv_transpose"));
  }
}

TEST(IntegerMatMul, EqualsTheReference) {
  for (int seed = 0; seed < kIntegerSeeds; ++seed) {
    Trial t(seed);
    const int64_t depth = t.random.between(1, t.random.pick({8, 70, 600}));
    const int64_t columns = t.random.between(1, t.random.pick({20, 300}));
    const int64_t rows = t.random.between(1, t.random.pick({1, 3, 20, 120}));
    const bool transpose_b = t.random.coin();
    Quantized q(t, columns, depth);
    const Shape a{t.random.pick({1, 2}), rows, depth};
    const Shape b{t.random.pick({1, 1, 2}), transpose_b ? columns : depth, transpose_b ? depth : columns};
    ASSERT_TRUE(t.matches(q.maybe_requantize(t.b.add(MatMul{transpose_b, q.factors}, q.operands(a, b))), "matmul"));
  }
}

}  // namespace
}  // namespace tercel::test
