#include <limits>

#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

using ir::Resize;

TEST(Resize, RandomAxes) {
  for (int seed = 0; seed < 400; ++seed) {
    Trial t(seed);
    Resize resize{.axes = t.random.pick<Shape>({{1, 2}, {1, 2}, {2, 1}, {2, 3}, {1}, {2}, {3}, {0, 2}, {1, 2, 3}}),
                  .mode = t.random.coin() ? Resize::Mode::kLinear : Resize::Mode::kNearest,
                  .coordinates = static_cast<Resize::Coordinates>(t.random.between(0, 5)),
                  .rounding = static_cast<Resize::Rounding>(t.random.between(0, 3))};
    const bool is_linear = resize.mode == Resize::Mode::kLinear;
    const DType dtype =
        is_linear ? DType::kFloat32 : t.random.pick({DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64});
    const int64_t channels = t.random.pick({1, 1, 2, 3, 8, 21, 40});
    const Shape shape{t.random.between(1, 2), t.random.between(1, 5), t.random.between(1, channels < 8 ? 40 : 6),
                      channels};
    Shape sizes;
    for (const int64_t axis : resize.axes) sizes.push_back(t.random.between(1, 3 * shape[axis]));
    if (sizes[0] == shape[resize.axes[0]]) ++sizes[0];
    const ir::ValueId result = t.b.add(resize, {t.input(shape, dtype), t.b.integers(sizes)});
    ASSERT_TRUE(t.matches(result, "resize", is_linear ? 1e-6 : 0));
  }
}

TEST(Resize, ByScalesSharedBetweenThreads) {
  for (const Resize::Mode mode : {Resize::Mode::kNearest, Resize::Mode::kLinear}) {
    Trial t(0);
    const Resize resize{{1, 2}, mode, Resize::Coordinates::kHalfPixel};
    const ir::ValueId scales = ir::concat(t.b, {ir::reshape(t.b, t.b.scalar(DType::kFloat32, 2.3), {1}),
                                                ir::reshape(t.b, t.b.scalar(DType::kFloat32, 1.02), {1})});
    EXPECT_TRUE(t.matches(t.b.add(resize, {t.input({2, 13, 31, 24}), ir::kNoValue, scales}), "resize"));
  }
}

TEST(Resize, InfinityWithoutWeightDoesNotSpread) {
  for (const int64_t channels : {1, 19}) {
    Trial t(0);
    Tensor x = t.random.tensor(DType::kFloat32, {3, 20, channels});
    static_cast<float*>(x.mutable_data())[25 * channels] = std::numeric_limits<float>::infinity();
    const Resize resize{{0, 1}, Resize::Mode::kLinear};
    EXPECT_TRUE(t.matches(t.b.add(resize, {t.input(x), t.b.integers({6, 40})}), "resize"));
  }
}

}  // namespace
}  // namespace tercel::test
