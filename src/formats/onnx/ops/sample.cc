// Sampling images at computed coordinates.
#include "formats/common/taps.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/ops/window.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

double read_margin(Context& c) { return c.flag("align_corners") ? 0 : 0.5; }

ValueId lower_grid_sample(Context& c) {
  using enum Interpolation;
  const auto mode = c.choice<Interpolation>(
      "mode",
      {{"linear", kLinear}, {"bilinear", kLinear}, {"nearest", kNearest}, {"cubic", kCubic}, {"bicubic", kCubic}});
  const auto outside = c.choice<Outside>(
      "padding_mode", {{"zeros", Outside::kZeros}, {"border", Outside::kBorder}, {"reflection", Outside::kReflection}});
  const Term x(c.b, c.image_input(0, 1));
  return sample_grid(x, ranked_float_input(c, 1, x.rank()), mode, outside, read_margin(c));
}

ValueId lower_affine_grid(Context& c) {
  const Term input = ranked_float_input(c, 0, 3);
  const Term sizes = ranked_input(c, 1, 1);
  const Dim& count = sizes.value().dims()[0];
  const Dim rank_dim = count.is_number() ? count.number() - 2 : input.value().dims()[1];
  if (!rank_dim.is_number()) unsupported("an open number of spatial axes");
  require(rank_dim.is(2) || rank_dim.is(3), "expected the size of a 2-D or 3-D image, got ", sizes.value().type);
  const auto rank = static_cast<int>(rank_dim.number());
  const Term theta = expect_shape(input, {sizes.at(0), c.b.integers({rank, rank + 1})}, "theta").widened();

  const auto column = [&](int index) {  // As [batch, 1..., rank].
    return theta.gather(c.b.scalar(DType::kInt64, index), 2)
        .unsqueeze(identity_permutation(rank + 1).slice(1, rank + 1));
  };
  Term grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const Term size = sizes.at(2 + axis);
    const double margin = read_margin(c);
    const Term length = (size.to(theta.dtype()) + (2 * margin - 1)).apply(kMax, 1.0);
    const Term places = (positions(size).to(theta.dtype()) + margin) * 2.0 / length - 1.0;
    const Term along_axis = places.reshape({size, c.b.integers(Shape::filled(rank - axis, 1))});
    grid = grid + column(rank - 1 - axis) * along_axis;
  }
  return grid.to(input.dtype());
}

// Each tap of each window is sampled where its offset moves it, and the samples go through a 1x1 convolution.
ValueId lower_deform_conv(Context& c) {
  const Term input(c.b, c.image_input(0, 1));
  const Term x = ranked_float_input(c, 0, input.rank()).widened();
  const int rank = x.rank() - 2;
  const Term weights = x.with(read_weights(c, 1)).to(x.dtype());
  require(weights.rank() == x.rank(), "weights of shape ", weights.value().dims(), " don't suit ", x.value().dims());
  const Term kernel = weights.sizes(2, x.rank());
  const Windows windows = slide(read_window(c, rank), kernel, x.sizes(2, x.rank()));

  const Term batch = x.size(0);
  const Term groups = count_of(c.b, positive_attribute(c, "offset_group", 1));
  const Term taps = x.with(size_product(c.b, weights, 2, x.rank()));
  const Term results = x.with(concat(c.b, windows.counts));
  const Term images = batch * groups;
  // [batch, groups * taps * depth, results...] to [images, results * taps, depth].
  const auto for_each_sample = [&](size_t index, int depth, std::string_view what) {
    const Term depths = count_of(c.b, depth);
    const Term given = expect_shape({c.b, c.float_input(index)}, {batch, groups * taps * depths, results}, what);
    const Term pixels = x.with(size_product(c.b, given, 2, given.rank()));
    const Term by_tap = given.to(x.dtype()).reshape({images, taps, depths, pixels});
    return by_tap.transpose({0, 3, 1, 2}).reshape({images, pixels * taps, depths});
  };
  const Term offsets = for_each_sample(2, rank, "the offsets");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Term start = windows.sources[axis].broadcast({results, kernel}).reshape({offsets.size(1)});
    const Term offset = offsets.gather(c.b.scalar(DType::kInt64, axis), 2);
    axes.push_back(taps_around(offset + start.to(x.dtype()), {}));
  }
  const Term depth = x.size(1) / groups;
  Term samples = sample_points(x.reshape({images, depth, x.sizes(2, x.rank())}).channels_last(), axes);
  if (c.has_input(4)) samples = samples * for_each_sample(4, 1, "the mask");

  const Term pixels = offsets.size(1) / taps;
  const Term columns = samples.reshape({batch, groups, pixels, taps, depth})
                           .transpose({0, 2, 1, 4, 3})
                           .reshape({batch, pixels, x.size(1) * taps});
  const ValueId filters = unsqueeze(c.b, flatten(c.b, weights, 1), Shape{1});
  const ValueId bias = c.has_input(3) ? cast(c.b, c.float_input(3), x.dtype()) : kNoValue;
  const Term y = x.with(c.b.add(Conv{.groups = c.integer("group", 1)}, {columns, filters, bias}));
  return y.reshape({batch, results, weights.size(0)}).channels_first().to(input.dtype());
}

constexpr Lowering kSampleLowerings[] = {
    {"AffineGrid", lower_affine_grid},
    {"DeformConv", lower_deform_conv},
    {"GridSample", lower_grid_sample},
};

}  // namespace

Lowerings sample_lowerings() { return kSampleLowerings; }

}  // namespace tercel::formats::onnx
