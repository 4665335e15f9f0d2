#include <cstring>
#include <limits>

#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

using Kind = ir::Pool::Kind;

// Adds an axis to the window, and returns an input size that it fits.
int64_t add_axis(Random& random, ir::Pool& pool, int64_t most) {
  const int64_t taps = random.pick({1, 2, 3, 3, 3, 5});
  const int64_t dilation = random.pick({1, 1, 1, 2});
  const int64_t before = random.between(0, taps);
  const int64_t after = random.between(0, taps);
  pool.taps.push_back(taps);
  pool.window.strides.push_back(random.pick({1, 1, 2, 2, 3}));
  pool.window.dilations.push_back(dilation);
  pool.window.pads_before.push_back(before);
  pool.window.pads_after.push_back(after);
  return std::max<int64_t>((taps - 1) * dilation + 1 - before - after, 1) + random.between(0, most);
}

TEST(Pool, RandomWindows) {
  for (int seed = 0; seed < 600; ++seed) {
    Trial t(seed);
    ir::Pool pool{.kind = t.random.coin() ? Kind::kMax : Kind::kAverage, .count_padding = t.random.coin()};
    pool.window.ceil_mode = t.random.coin();
    const DType dtype = pool.kind == Kind::kMax
                            ? t.random.pick({DType::kFloat32, DType::kInt8, DType::kUInt8, DType::kInt16})
                            : t.random.pick({DType::kFloat32, DType::kInt8, DType::kUInt8});
    const int64_t channels = t.random.pick({1, 2, 3, 8, 17, 64, 70, 275});
    Shape shape{t.random.between(1, 2)};
    if (seed % 4 != 0) shape.push_back(add_axis(t.random, pool, 5));
    shape.push_back(add_axis(t.random, pool, channels < 8 ? 80 : 7));
    shape.push_back(channels);
    ASSERT_TRUE(t.matches(t.b.add(pool, {t.input(shape, dtype)}), "pool"));
  }
}

TEST(Pool, AveragesWholeImagesOfBytes) {
  int seed = 0;
  for (const Shape& shape : {Shape{2, 7, 7, 1280}, Shape{1, 25, 5, 64}, Shape{1, 33, 33, 70}, Shape{1, 256, 256, 2}}) {
    for (const DType dtype : {DType::kInt8, DType::kUInt8}) {
      for (const int extreme : {0, 0x80, 0xFF}) {
        Trial t(++seed);
        Tensor x = t.random.tensor(dtype, shape);
        if (extreme != 0) std::memset(x.mutable_data(), extreme, x.size() - 300);
        EXPECT_TRUE(t.matches(t.b.add(ir::Pool{Kind::kAverage, {shape[1], shape[2]}}, {t.input(x)}), "average pool"));
      }
    }
  }
}

TEST(Pool, SharesRowsAcrossImages) {
  for (const int64_t taps : {2, 3, 5}) {
    Trial t(0);
    const ir::Pool pool{Kind::kAverage, {taps, taps}, {.strides = {2, 2}, .padding = ir::Padding::kSameUpper}};
    EXPECT_TRUE(t.matches(t.b.add(pool, {t.input({2, 37, 35, 40})}), "average pool"));
  }
}

TEST(Pool, TreatsNanAsTheReferenceDoes) {
  for (int seed = 0; seed < 24; ++seed) {
    Trial t(seed);
    Tensor x = t.random.tensor(DType::kFloat32, {1, 6, 9, t.random.pick({3, 20})});
    for (int64_t i = 0; i < static_cast<int64_t>(x.size()); i += t.random.between(1, seed + 1)) {
      static_cast<float*>(x.mutable_data())[i] = std::numeric_limits<float>::quiet_NaN();
    }
    const int64_t taps = t.random.between(2, 4);
    const ir::Pool pool{seed % 3 == 0 ? Kind::kAverage : Kind::kMax, {taps, taps}, {.strides = {2, 2}}};
    EXPECT_TRUE(t.matches(t.b.add(pool, {t.input(x)}), "pool"));
  }
}

TEST(Pool, WindowsOfPaddingAlone) {
  for (const Kind kind : {Kind::kMax, Kind::kAverage}) {
    Trial t(0);
    const ir::Pool pool{kind, {2, 2}, {.pads_before = {1, 2}, .pads_after = {1, 2}}};
    EXPECT_TRUE(t.matches(t.b.add(pool, {t.input({1, 3, 0, 5})}), "pool"));
  }
}

}  // namespace
}  // namespace tercel::test
