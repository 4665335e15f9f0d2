#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

using enum BinaryKind;

Shape random_shape(Random& random) {
  Shape shape;
  for (int64_t axes = random.between(0, 3); axes > 0; --axes) shape.push_back(random.between(1, 6));
  shape.push_back(random.between(1, 40));
  return shape;
}

// One of the shapes that broadcast to `shape`.
Shape narrowed(Random& random, Shape shape) {
  if (random.between(0, 2) == 0) return shape;
  for (int64_t& size : shape) size = random.coin() ? size : 1;
  return shape.slice(random.coin() ? 0 : static_cast<int>(random.between(0, shape.rank())), shape.rank());
}

ir::ValueId operand(Trial& t, const Shape& shape) {
  return t.input(wide_floats(t.random, shape, 3, t.random.coin() ? 3 : 0));
}

TEST(Binary, BroadcastsAnyAxesAndRoundsCorrectly) {
  for (int seed = 0; seed < 400; ++seed) {
    Trial t(seed);
    const BinaryKind kind = t.random.pick({kAdd, kSub, kMul, kDiv, kMax, kMin, kPRelu, kEqual, kLess, kLessEqual});
    const Shape shape = random_shape(t.random);
    const ir::ValueId a = operand(t, narrowed(t.random, shape));
    const ir::ValueId b = operand(t, narrowed(t.random, shape));
    ASSERT_TRUE(t.matches(binary(t.b, kind, a, b), ir::Binary{kind}.describe(), 0));
  }
}

TEST(Binary, WrapsInt32) {
  for (int seed = 0; seed < 100; ++seed) {
    Trial t(seed);
    const BinaryKind kind = t.random.pick({kAdd, kSub, kMul});
    const Shape shape = random_shape(t.random);
    const ir::ValueId a = t.input(narrowed(t.random, shape), DType::kInt32);
    const ir::ValueId b = t.input(narrowed(t.random, shape), DType::kInt32);
    ASSERT_TRUE(t.matches(binary(t.b, kind, a, b), ir::Binary{kind}.describe()));
  }
}

TEST(Binary, JoinsShortRows) {
  for (int channels = 2; channels <= 66; ++channels) {
    Trial t(channels);
    const int64_t images = t.random.between(1, 3);
    ir::ValueId a = t.input({images, t.random.between(4000, 16'000) / channels, channels});
    ir::ValueId b = t.input({t.random.coin() ? images : 1, 1, channels});
    if (t.random.coin()) std::swap(a, b);
    const BinaryKind kind = t.random.pick({kSub, kSub, kLess});
    ASSERT_TRUE(t.matches(binary(t.b, kind, a, b), ir::Binary{kind}.describe(), 0));
  }
}

TEST(Binary, AppliesItsActivation) {
  int seed = 0;
  for (const ir::Unary activation : {ir::Unary{UnaryKind::kClamp, -0.5, 2}, ir::Unary{UnaryKind::kSigmoid}}) {
    for (const Shape& shape : {Shape{7}, Shape{2, 15'001}, Shape{9001, 3}, Shape{3, 101, 99}}) {
      for (const Shape& other : {shape, Shape{shape.back()}, Shape{}}) {
        Trial t(++seed);
        const ir::ValueId a = operand(t, shape);
        const ir::ValueId sum = binary(t.b, kAdd, a, t.input(other));
        ASSERT_TRUE(t.matches(t.b.add(activation, {sum}), "add + " + activation.describe(), 1e-6));
      }
    }
  }
}

TEST(Binary, RaisesToSimplePowers) {
  for (const double exponent : {-1.0, -0.5, 0.5, 1.0, 2.0, 3.0}) {
    Trial t(static_cast<int>(exponent * 2));
    const ir::ValueId power = binary_scalar(t.b, kPow, operand(t, {3, 5001}), exponent);
    ASSERT_TRUE(t.matches(exponent == 3 ? unary(t.b, UnaryKind::kTanh, power) : power, "pow", 1e-6));
  }
}

TEST(Select, BroadcastsAllThreeOperands) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial t(seed);
    const Shape shape = seed % 5 == 0 ? Shape{2, 2000, t.random.between(2, 7)} : random_shape(t.random);
    const DType dtype = t.random.pick({DType::kFloat32, DType::kInt32});
    const ir::ValueIds operands = {t.input(narrowed(t.random, shape), DType::kBool),
                                   t.input(narrowed(t.random, shape), dtype),
                                   t.input(narrowed(t.random, shape), dtype)};
    ASSERT_TRUE(t.matches(t.b.add(ir::Select{}, operands), "select", 0));
  }
}

}  // namespace
}  // namespace tercel::test
