#include "ir/ops/integer_bilinear.h"

#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

using enum ir::IntegerBilinear::Arithmetic;
using enum ir::Resize::Coordinates;

TEST(IntegerBilinear, RandomSizes) {
  for (int seed = 0; seed < 600; ++seed) {
    Trial t(seed);
    const ir::IntegerBilinear op{t.random.pick({kFixed, kFixed, kFloat}),
                                 t.random.pick({kAsymmetric, kAlignCorners, kHalfPixel})};
    const DType dtype =
        op.arithmetic == kFloat ? DType::kUInt8 : t.random.pick({DType::kUInt8, DType::kInt8, DType::kInt16});
    const Shape shape{t.random.between(1, 2), t.random.between(1, 4), t.random.between(1, 5),
                      t.random.pick({1, 3, 16, 21, 33})};
    const auto resized = [&](int64_t size) {
      const int64_t factor = 1 << t.random.between(0, 4);
      return t.random.pick({size * factor, (size - 1) * factor + 1, t.random.between(1, 20)});
    };
    Shape sizes{resized(shape[1]), resized(shape[2])};
    if (sizes[0] == shape[1] && sizes[1] == shape[2]) ++sizes[0];
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(shape, dtype), t.b.integers(sizes)}), "resize bilinear"));
  }
}

TEST(IntegerBilinear, FloatsGiveWayToIntegersWhereTheyAreExact) {
  const auto matches = [](const Shape& shape, ir::Resize::Coordinates coordinates, const Shape& sizes, auto kernel) {
    Trial t(0);
    const ir::IntegerBilinear op{kFloat, coordinates};
    return t.matches(t.b.add(op, {t.input(shape, DType::kUInt8), t.b.integers(sizes)}), kernel);
  };
  EXPECT_TRUE(matches({1, 9, 9, 21}, kAlignCorners, {129, 129}, "short"));
  EXPECT_TRUE(matches({2, 1, 1, 256}, kHalfPixel, {33, 31}, "short"));
  EXPECT_TRUE(matches({1, 2, 2, 21}, kHalfPixel, {128, 128}, "wide"));
  EXPECT_TRUE(matches({1, 2, 2, 5}, kHalfPixel, {256, 128}, "float"));
  EXPECT_TRUE(matches({1, 9, 9, 21}, kAlignCorners, {97, 97}, "float"));
}

}  // namespace
}  // namespace tercel::test
