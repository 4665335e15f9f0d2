// Pooling and resizing of images.
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/padding.h"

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

ValueId lower_l2_pool(Context& c) {
  const ValueId x = c.input_of_rank(0, 4);
  const ValueId mean_square = pool(c, Pool::Kind::kAverage, binary(c.b, BinaryKind::kMul, x, x));
  return c.activate(c.options<schema::Pool2DOptions>(), unary(c.b, UnaryKind::kSqrt, mean_square));
}

template <class Options>
ValueId resize(Context& c, Resize::Mode mode, Resize::Coordinates half_pixel) {
  const auto& options = c.options<Options>();
  if (options.align_corners() && options.half_pixel_centers()) unsupported("both align_corners and half_pixel_centers");
  Resize op{.axes = {1, 2}, .mode = mode, .multiply_by_step = true};
  if (options.half_pixel_centers()) op.coordinates = half_pixel;
  if (options.align_corners()) {
    op.coordinates = Resize::Coordinates::kAlignCorners;
    op.rounding = Resize::Rounding::kHalfUp;
  }
  return c.b.add(op, {c.input_of_rank(0, 4), c.input(1)});
}

ValueId lower_resize_bilinear(Context& c) {
  return resize<schema::ResizeBilinearOptions>(c, Resize::Mode::kLinear, Resize::Coordinates::kHalfPixel);
}

ValueId lower_resize_nearest_neighbor(Context& c) {
  return resize<schema::ResizeNearestNeighborOptions>(c, Resize::Mode::kNearest, Resize::Coordinates::kPixelCenter);
}

constexpr Lowering kLowerings[] = {
    {AVERAGE_POOL_2D, 1, lower_pool<Pool::Kind::kAverage>, Elements::kFloat},
    {L2_POOL_2D, 1, lower_l2_pool, Elements::kFloat},
    {MAX_POOL_2D, 1, lower_pool<Pool::Kind::kMax>, Elements::kFloat},
    {RESIZE_BILINEAR, 2, lower_resize_bilinear, Elements::kFloat},
    {RESIZE_NEAREST_NEIGHBOR, 2, lower_resize_nearest_neighbor},
};

}  // namespace

Lowerings spatial_lowerings() { return kLowerings; }

}  // namespace tercel::formats::tflite
