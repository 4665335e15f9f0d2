#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

constexpr DType kEachSize[] = {DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64};

::testing::AssertionResult transposes(const Shape& shape, const Shape& permutation, DType dtype) {
  Trial t(0);
  return t.matches(t.b.add(ir::Transpose{permutation}, {t.input(shape, dtype)}), "transpose", 0);
}

TEST(Transpose, RandomPermutations) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const auto rank = static_cast<int>(random.between(2, 5));
    Shape shape;
    Shape permutation = identity_permutation(rank);
    for (int axis = 0; axis < rank; ++axis) shape.push_back(random.between(2, rank == 2 ? 150 : rank == 3 ? 20 : 5));
    while (is_identity(permutation)) {
      for (int axis = 1; axis < rank; ++axis) std::swap(permutation[axis], permutation[random.between(0, axis)]);
    }
    ASSERT_TRUE(transposes(shape, permutation, kEachSize[seed % 4]));
  }
}

TEST(Transpose, NarrowMatrices) {
  for (const DType dtype : kEachSize) {
    for (const int64_t narrow : {2, 3, 4, 5, 8}) {
      for (const int64_t wide : {2, 5, 16, 28, 34, 136}) {
        ASSERT_TRUE(transposes({3, narrow, wide}, {0, 2, 1}, dtype));
        ASSERT_TRUE(transposes({3, wide, narrow}, {0, 2, 1}, dtype));
      }
    }
  }
}

TEST(Transpose, SharedBetweenThreads) {
  EXPECT_TRUE(transposes({1, 3, 150, 151}, {0, 2, 3, 1}, DType::kFloat32));
  EXPECT_TRUE(transposes({2, 110, 101, 3}, {0, 3, 1, 2}, DType::kFloat32));
  EXPECT_TRUE(transposes({523, 4, 34}, {0, 2, 1}, DType::kFloat32));
  EXPECT_TRUE(transposes({7, 11, 23, 19}, {1, 0, 3, 2}, DType::kInt64));
  EXPECT_TRUE(transposes({31, 29, 37}, {1, 0, 2}, DType::kInt64));
}

TEST(Transpose, MovingAxesOfOneNeedsNoStep) {
  Trial t(0);
  const ir::ValueId same_order = t.b.add(ir::Transpose{{0, 2, 3, 1}}, {t.input({1, 1, 5, 7})});
  EXPECT_TRUE(t.matches(t.b.add(ir::Transpose{{0, 2, 1, 3}}, {same_order}), "transpose 5x7", 0));
}

}  // namespace
}  // namespace tercel::test
