#include <gmock/gmock.h>

#include "ir/ops/scatter.h"
#include "tercel/error.h"
#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

DType any_size(Random& random) { return random.pick({DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64}); }

// Rows of every class of length. Some shapes are large enough for several tasks.
Shape any_shape(Random& random, int seed) {
  if (seed % 40 == 0) return random.pick<Shape>({{2, 3, 9001}, {61, 67, 13}, {3, 150, 130}});
  return {random.between(1, 3), random.between(1, 5), random.between(1, random.pick({4, 20, 70, 600}))};
}

// Runs of neighbours, with jumps, repeats and negative indices between them.
ir::ValueId random_scatter(Trial& t, ir::ValueId x) {
  const ir::TensorType type = t.b[x].type;
  const Shape shape = type.shape();
  const auto depth = static_cast<int>(t.random.between(1, 3));
  const int64_t picks = t.random.between(1, 12);
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < picks * depth; ++i) {
    const int64_t size = shape[static_cast<int>(i % depth)];
    const bool follows = i >= depth && t.random.between(0, 3) > 0;
    indices.push_back(follows ? (indices[i - depth] + (i % depth == depth - 1 ? 1 : 0)) % size
                              : t.random.between(-size, size - 1));
  }
  Tensor list(DType::kInt64, Shape{picks, depth});
  std::ranges::copy(indices, static_cast<int64_t*>(list.mutable_data()));
  Shape updates = {picks};
  for (int axis = depth; axis < 3; ++axis) updates.push_back(shape[axis]);
  return t.b.add(ir::ScatterNd{}, {x, t.b.constant(list), t.input(updates, type.dtype)});
}

TEST(ScatterNd, OverwritesOnlyWhatIsNoLongerNeeded) {
  for (int seed = 1; seed < 150; ++seed) {
    Trial t(seed);
    const ir::ValueId first = random_scatter(t, t.input(any_shape(t.random, seed), any_size(t.random)));
    const ir::ValueId second = random_scatter(t, first);
    const ir::ValueId third = random_scatter(t, second);
    ASSERT_TRUE(t.matches(concat(t.b, {t.random.pick({first, second, third}), third}), "scatter_nd", 0));
  }
}

TEST(Slice, RandomBounds) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const Shape shape = any_shape(t.random, seed);
    Shape starts;
    Shape ends;
    Shape steps;
    for (const int64_t size : shape) {
      const int64_t first = t.random.between(0, size / 3);
      const int64_t last = size - 1 - t.random.between(0, size / 3);
      steps.push_back(t.random.pick({1, 1, 1, 1, 2, -1, -3}));
      starts.push_back(steps.back() > 0 ? first : last);
      ends.push_back(steps.back() > 0 ? last + 1 : first - size - 1);
    }
    const ir::ValueId part = t.b.add(ir::Slice{}, {t.input(shape, any_size(t.random)), t.b.integers(starts),
                                                   t.b.integers(ends), t.b.integers({0, 1, 2}), t.b.integers(steps)});
    // A contiguous slice has no step of its own.
    ASSERT_TRUE(t.matches(ir::concat(t.b, {part, part}), "concat", 0));
  }
}

TEST(Concat, RandomParts) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const DType dtype = any_size(t.random);
    const auto axis = static_cast<int>(t.random.between(0, 2));
    Shape shape = any_shape(t.random, seed);
    ir::ValueIds parts = {t.input(shape, dtype)};
    for (int64_t more = t.random.between(1, 3); more > 0; --more) {
      shape[axis] = t.random.between(0, shape[axis] + 1);
      parts.push_back(t.random.coin() ? t.input(shape, dtype) : t.constant(shape, dtype));
    }
    ASSERT_TRUE(t.matches(t.b.add(ir::Concat{axis}, parts), "concat", 0));
  }
}

TEST(Broadcast, RandomAxes) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    Shape shape = any_shape(t.random, seed);
    const int64_t repeated = t.random.between(0, 2);
    ++shape[repeated];
    Shape input = shape;
    input[repeated] = input[t.random.between(0, 2)] = 1;
    const ir::ValueId x = t.input(input, any_size(t.random));
    ASSERT_TRUE(t.matches(t.b.add(ir::Broadcast{}, {x, t.b.integers(shape)}), "broadcast", 0));
  }
}

TEST(Pad, RandomAmountsInEveryMode) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial t(seed);
    const ir::Pad pad{static_cast<ir::Pad::Mode>(t.random.coin() ? 0 : t.random.between(1, 4))};
    const DType dtype = any_size(t.random);
    const Shape shape = any_shape(t.random, seed);
    Shape pads;
    for (int i = 0; i < 6; ++i) pads.push_back(t.random.coin() ? 0 : t.random.between(shape[i % 3] > 2 ? -1 : 0, 4));
    const ir::ValueId value = t.random.coin() ? t.input({}, dtype) : ir::kNoValue;
    ASSERT_TRUE(t.matches(t.b.add(pad, {t.input(shape, dtype), t.b.integers(pads), value}), "pad", 0));
  }
}

TEST(Pad, AnEmptyInput) {
  Trial t(0);
  EXPECT_TRUE(t.matches(t.b.add(ir::Pad{}, {t.input({2, 0}), t.b.integers({1, 2, 0, 3}), t.input(Shape{})}), "pad", 0));
}

ir::ValueId indices(Trial& t, const Shape& shape, const std::vector<int64_t>& values) {
  Tensor tensor(t.random.pick({DType::kInt32, DType::kInt64}), shape);
  convert(DType::kInt64, values.data(), tensor.dtype(), tensor.mutable_data(), values.size());
  return t.input(tensor);
}

TEST(Gather, RandomIndices) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const Shape shape = any_shape(t.random, seed);
    const auto axis = static_cast<int>(t.random.between(0, 2));
    const auto batch_dims = static_cast<int>(t.random.between(0, axis));
    Shape index_shape = shape.slice(0, batch_dims);
    index_shape.push_back(t.random.between(1, 2 * shape[axis]));
    std::vector<int64_t> values(element_count(index_shape));
    for (int64_t& value : values) value = t.random.between(-shape[axis], shape[axis] - 1);
    const ir::ValueId x = t.input(shape, any_size(t.random));
    ASSERT_TRUE(t.matches(t.b.add(ir::Gather{axis, batch_dims}, {x, indices(t, index_shape, values)}), "gather", 0));
  }
}

TEST(Gather, NamesTheFirstBadIndex) {
  for (const int64_t size : {0, 4}) {
    Trial t(0);
    const ir::ValueId result = t.b.add(ir::Gather{}, {t.input({size, 3}), indices(t, {3}, {-5, 1, 4})});
    EXPECT_THAT([&] { t.matches(result, "gather"); }, ::testing::ThrowsMessage<Error>(::testing::HasSubstr(
                                                          text("the index -5 is out of range for a size of ", size))));
  }
}

}  // namespace
}  // namespace tercel::test
