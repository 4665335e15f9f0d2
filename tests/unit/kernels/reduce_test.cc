#include <cmath>

#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

// Shifted, so that sums don't cancel and the error is relative to their size.
ir::ValueId positive_input(Trial& t, const Shape& shape, int specials) {
  Tensor x = wide_floats(t.random, shape, 1, specials);
  for (float& value : std::span(static_cast<float*>(x.mutable_data()), x.size())) value += 1;
  return t.input(x);
}

TEST(Reduce, AnyAxes) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial t(seed);
    Shape shape = {t.random.between(1, 4), t.random.between(1, 7), t.random.between(1, 7), t.random.between(1, 90)};
    Shape axes = {t.random.between(0, 3)};
    shape[axes[0]] += 1;
    for (int64_t more = t.random.between(0, 2); more > 0; --more) axes.push_back(t.random.between(-4, 3));
    const ir::ValueId x = t.input(wide_floats(t.random, shape, 1, seed % 2 * 3));
    const ir::Reduce op = {t.random.pick(
        {ir::Reduce::Kind::kSum, ir::Reduce::Kind::kMean, ir::Reduce::Kind::kMax, ir::Reduce::Kind::kMin})};
    ASSERT_TRUE(
        t.matches(t.b.add(op, {x, t.b.integers(axes)}), op.describe(), op.kind >= ir::Reduce::Kind::kMax ? 0 : 1e-5));
  }
}

TEST(Reduce, LongLinesStayAccurate) {
  int seed = 0;
  for (const Shape& shape : {Shape{1, 400'001, 1}, Shape{1, 100'000, 1}, Shape{9, 9001, 1}, Shape{2, 20'000, 3},
                             Shape{1, 30'001, 2}, Shape{1, 3136, 40}, Shape{2, 199, 333}}) {
    for (const auto kind : {ir::Reduce::Kind::kMean, ir::Reduce::Kind::kMax}) {
      Trial t(++seed);
      const ir::ValueId x = positive_input(t, shape, kind == ir::Reduce::Kind::kMax ? 2 : 0);
      ASSERT_TRUE(t.matches(t.b.add(ir::Reduce{kind}, {x, t.b.integers({1})}), "reduce", 1e-6));
    }
  }
}

TEST(Reduce, Bytes) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial t(seed);
    Shape shape = {t.random.between(1, 4), t.random.between(1, 5), t.random.between(1, 5), t.random.between(1, 140)};
    const ir::Reduce op = {t.random.pick(
        {ir::Reduce::Kind::kSum, ir::Reduce::Kind::kSum, ir::Reduce::Kind::kMax, ir::Reduce::Kind::kMin})};
    Shape axes = {t.random.between(1, 3)};
    shape[axes[0]] += seed % 10 == 0 ? 300 : 1;
    if (t.random.coin()) axes.push_back(op.kind == ir::Reduce::Kind::kSum ? axes[0] - 1 : 0);
    ir::ValueId x = t.input(shape, t.random.pick({DType::kInt8, DType::kUInt8}));
    if (op.kind == ir::Reduce::Kind::kSum) x = cast(t.b, x, DType::kInt32);
    ASSERT_TRUE(t.matches(t.b.add(op, {x, t.b.integers(axes)}), "byte reduce"));
  }
}

TEST(ArgReduce, Bytes) {
  for (int seed = 0; seed < 500; ++seed) {
    Trial t(seed);
    const Shape shape = {t.random.between(1, seed % 25 == 0 ? 3000 : 30), t.random.between(1, seed % 3 == 0 ? 300 : 50),
                         seed % 5 == 1 ? t.random.between(2, 40) : 1};
    Tensor x = t.random.tensor(t.random.pick({DType::kInt8, DType::kUInt8}), shape);
    const uint8_t kept = t.random.pick({0xFF, 0xFF, 0x83, 0});
    const uint8_t flipped = t.random.pick({0, 0x7F, 0x80, 0xFF});
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(x.mutable_data()), x.size())) byte = (byte & kept) ^ flipped;
    const ir::ArgReduce op = {t.random.pick({ir::ArgReduce::Kind::kMax, ir::ArgReduce::Kind::kMin}), 1,
                              t.random.coin()};
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(x)}), op.describe()));
  }
}

TEST(ArgReduce, FindsTheFirstOrLastOfEquals) {
  for (int seed = 0; seed < 500; ++seed) {
    Trial t(seed);
    const Shape shape = {seed % 50 == 0 ? 999 : 4, t.random.between(1, seed % 2 == 0 ? 200 : 20),
                         seed % 4 < 2 ? 1 : t.random.between(2, seed % 50 == 0 ? 3 : 40)};
    Tensor x = wide_floats(t.random, shape, t.random.pick({1.0F, 20.0F}), seed % 3 * 3);
    const float offset = t.random.pick({-30.0F, 0.0F, 30.0F});
    for (float& value : std::span(static_cast<float*>(x.mutable_data()), x.size())) value = std::round(value) + offset;
    const ir::ArgReduce op = {t.random.pick({ir::ArgReduce::Kind::kMax, ir::ArgReduce::Kind::kMin}), 1,
                              t.random.coin()};
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(x)}), op.describe()));
  }
}

}  // namespace
}  // namespace tercel::test
