// MediaPipe's pooling that remembers where each maximum was, and its inverse. A place counts row by row through the
// window, and is a float.
#include <cstring>
#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

struct PoolOptions {
  Pool pool;
  schema::Activation activation;
};

// They are a C struct.
PoolOptions pool_options(const Context& c) {
  enum : int32_t { kSame = 1, kValid = 2 };
  struct {
    int32_t padding, stride_w, stride_h, filter_w, filter_h, activation;
  } stored{};
  const Bytes bytes = c.custom_options();
  require(bytes.data.size() >= sizeof(stored), "expected ", sizeof(stored), " bytes of options, got ",
          bytes.data.size());
  std::memcpy(&stored, bytes.data.data(), sizeof(stored));
  require(stored.padding == kSame || stored.padding == kValid, "there is no padding number ", stored.padding);
  require(stored.activation == static_cast<int8_t>(stored.activation), "there is no activation number ",
          stored.activation);
  const Shape taps = {stored.filter_h, stored.filter_w};
  require(taps[0] > 0 && taps[1] > 0, "a window can't have the shape ", taps);
  const Window window{.strides = {stored.stride_h, stored.stride_w},
                      .padding = stored.padding == kSame ? Padding::kSameUpper : Padding::kExplicit};
  window.check(2);
  return {{Pool::Kind::kMax, taps, window}, static_cast<schema::Activation>(stored.activation)};
}

// How far the first of `counts` windows starts before an image of size `sizes`.
ValueId overhang(Builder& b, const Pool& pool, ValueId counts, ValueId sizes) {
  const ValueId steps = binary_scalar(b, kSub, counts, 1);
  const ValueId last = binary(b, kMul, steps, b.integers(pool.window.strides));
  const ValueId excess = binary(b, kSub, binary(b, kAdd, last, b.integers(pool.taps)), sizes);
  return binary_scalar(b, kDiv, binary_scalar(b, kMax, excess, 0), 2);
}

ValueIds lower_max_pooling_with_argmax(Context& c) {
  // MediaPipe adds this, so that a place can't come out too low when it is truncated.
  constexpr float kMargin = 0.1F;
  Builder& b = c.b;
  const auto [pool, activation] = pool_options(c);
  const ValueId x = c.input_of_rank(0, 4);
  const ValueId y = b.add(pool, {x});

  const ValueId counts = sizes_of(b, y, 1, 3);
  const ValueId before = overhang(b, pool, counts, sizes_of(b, x, 1, 3));
  const ValueId margins = concat(b, {b.integers({0}), before, b.integers({0, 0, pool.taps[0], pool.taps[1], 0})});
  ValueId taps = b.add(Pad{}, {x, margins, b.scalar(b[x].dtype(), -std::numeric_limits<double>::infinity())});
  for (const int axis : {1, 0}) {
    taps = windows(b, taps, axis + 1, pick(b, counts, Shape{axis}), pool.taps[axis], pool.window.strides[axis]);
  }
  taps = transpose(b, taps, {0, 1, 3, 2, 4, 5});
  taps = reshape_to(b, taps, {sizes_of(b, y, 0, 3), b.integers({element_count(pool.taps)}), sizes_of(b, y, 3, 4)});
  const ValueId places = squeeze(b, b.add(ArgReduce{ArgReduce::Kind::kMax, 3}, {taps}), Shape{3});
  return {c.activate(activation, y), binary_scalar(b, kAdd, cast(b, places, DType::kFloat32), kMargin)};
}

// (x, places). The result is as many times larger as the window is, whatever the strides, and what falls outside it
// goes to a spare last element. As in MediaPipe, the activation has no effect.
ValueId lower_max_unpooling(Context& c) {
  Builder& b = c.b;
  const Pool pool = pool_options(c).pool;
  const ValueId x = c.input_of_rank(0, 4);
  const ValueId x_shape = b.add(ShapeOf{}, {x});
  const ValueId given = reshape_to(b, cast(b, c.input_of_rank(1, 4), DType::kInt64), {x_shape});
  const ValueId in_window = binary(b, kLess, given, b.integers({element_count(pool.taps)}));
  const ValueId places = c.non_negative(c.expect(given, in_window, "an index is outside the window"), "an index");

  const ValueId shape = binary(b, kMul, x_shape, b.integers({1, pool.taps[0], pool.taps[1], 1}));
  const ValueId strides = strides_for(b, shape);
  const ValueId before = overhang(b, pool, sizes_of(b, x, 1, 3), slice(b, shape, 0, 1, 3));
  ValueId targets = offsets(b, x_shape, binary(b, kMul, strides, b.integers({1, 0, 0, 1})));
  ValueId inside = b.scalar(DType::kBool, 1);
  for (const int axis : {1, 2}) {
    const ValueId counts = count_up(b, sizes_of(b, x, axis, axis + 1));
    const ValueId starts = binary(b, kMul, counts, b.integers({pool.window.strides[axis - 1]}));
    const ValueId origins = with_rank(b, binary(b, kSub, starts, pick(b, before, Shape{axis - 1})), 4 - axis);
    const ValueId at = binary(b, kAdd, origins, binary(b, axis == 1 ? kDiv : kMod, places, b.integers({pool.taps[1]})));
    inside = binary(b, kAnd, inside, binary(b, kLessEqual, b.integers({0}), at));
    inside = binary(b, kAnd, inside, binary(b, kLess, at, pick(b, shape, Shape{axis})));
    targets = binary(b, kAdd, targets, binary(b, kMul, at, pick(b, strides, Shape{axis})));
  }
  targets = with_rank(b, b.add(Select{}, {inside, targets, b.integers({-1})}), 5);
  const ValueId size = binary_scalar(b, kAdd, reduce(b, Reduce::Kind::kProduct, shape, Shape{0}, true), 1);
  const ValueId flat = b.add(ScatterNd{}, {b.add(Broadcast{}, {b.scalar(b[x].dtype(), 0), size}), targets, x});
  return reshape_to(b, slice(b, flat, 0, 0, -1), {shape});
}

constexpr Lowering kUnpoolingLowerings[] = {
    {CUSTOM, 1, lower_max_pooling_with_argmax, Elements::kFloat, "MaxPoolingWithArgmax2D"},
    {CUSTOM, 2, lower_max_unpooling, Elements::kFloat, "MaxUnpooling2D"},
};

}  // namespace

Lowerings unpooling_lowerings() { return kUnpoolingLowerings; }

}  // namespace tercel::formats::tflite
