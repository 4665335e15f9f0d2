// Pooling and resizing of images.
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/padding.h"
#include "formats/tflite/ops/quantized.h"
#include "ir/ops/integer_bilinear.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;

ValueId pool(Context& c, Pool::Kind kind, ValueId x) {
  const auto& options = c.options<schema::Pool2DOptions>();
  const Window window{.strides = {options.stride_h(), options.stride_w()}, .padding = to_padding(options.padding())};
  return c.b.add(Pool{kind, {options.filter_height(), options.filter_width()}, window}, {x});
}

template <Pool::Kind kKind>
ValueId lower_pool(Context& c) {
  return c.activate(c.options<schema::Pool2DOptions>(), pool(c, kKind, c.input_of_rank(0, 4)));
}

// The integers are pooled as they are, whatever the result's scale.
template <Pool::Kind kKind>
ValueId lower_quantized_pool(Context& c) {
  const IntegerRange all = range_of(quantized::input_dtype(c));
  const ValueId y = pool(c, kKind, c.input_of_rank(0, 4));
  const auto [low, high] = c.activation_range(c.options<schema::Pool2DOptions>().fused_activation_function());
  return low == all.low && high == all.high ? y : unary(c.b, UnaryKind::kClamp, y, low, high);
}

ValueId lower_l2_pool(Context& c) {
  const ValueId x = c.input_of_rank(0, 4);
  const ValueId mean_square = pool(c, Pool::Kind::kAverage, binary(c.b, BinaryKind::kMul, x, x));
  return c.activate(c.options<schema::Pool2DOptions>(), unary(c.b, UnaryKind::kSqrt, mean_square));
}

template <class Options>
Resize resize_of(Context& c, Resize::Mode mode, Resize::Coordinates half_pixel) {
  const auto& options = c.options<Options>();
  if (options.align_corners() && options.half_pixel_centers()) unsupported("both align_corners and half_pixel_centers");
  Resize op{.axes = {1, 2}, .mode = mode, .multiply_by_step = true};
  if (options.half_pixel_centers()) op.coordinates = half_pixel;
  if (options.align_corners()) {
    op.coordinates = Resize::Coordinates::kAlignCorners;
    op.rounding = Resize::Rounding::kHalfUp;
  }
  return op;
}

ValueId resize(Context& c, const Op& op) { return c.b.add(op, {c.input_of_rank(0, 4), c.input(1)}); }

// Integers are resampled as they are, with or without a scale.
ValueId lower_resize_bilinear(Context& c) {
  const Resize op = resize_of<schema::ResizeBilinearOptions>(c, Resize::Mode::kLinear, Resize::Coordinates::kHalfPixel);
  const DType dtype = c.b[c.input(0)].dtype();
  if (is_float(dtype)) return resize(c, op);
  using enum IntegerBilinear::Arithmetic;
  return resize(c, IntegerBilinear{dtype == DType::kUInt8 ? kFloat : kFixed, op.coordinates});
}

ValueId lower_resize_nearest_neighbor(Context& c) {
  return resize(
      c, resize_of<schema::ResizeNearestNeighborOptions>(c, Resize::Mode::kNearest, Resize::Coordinates::kPixelCenter));
}

constexpr Lowering kSpatialLowerings[] = {
    {AVERAGE_POOL_2D,
     1,
     lower_pool<Pool::Kind::kAverage>,
     Elements::kFloat,
     {},
     lower_quantized_pool<Pool::Kind::kAverage>},
    {L2_POOL_2D, 1, lower_l2_pool, Elements::kFloat},
    {MAX_POOL_2D, 1, lower_pool<Pool::Kind::kMax>, Elements::kFloat, {}, lower_quantized_pool<Pool::Kind::kMax>},
    {RESIZE_BILINEAR, 2, lower_resize_bilinear, Elements::kStored},
    {RESIZE_NEAREST_NEIGHBOR, 2, lower_resize_nearest_neighbor, Elements::kStored},
};

}  // namespace

Lowerings spatial_lowerings() { return kSpatialLowerings; }

}  // namespace tercel::formats::tflite
