// Resampling.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum Resize::Coordinates;
using enum Resize::Mode;
using enum Resize::Rounding;

// Whether entry `index` of a list of scales or sizes is certain to leave the dimension as it is.
bool keeps_size(const Value& list, int index, const Dim& dim) {
  if (is_float(list.dtype())) return list.known && to_vector<float>(list.known)[index] == 1;
  return list.elements()[index].is(dim);
}

// `list` has the scales or the sizes of `op.axes`, which count in ONNX's layout. ONNX lists the batch and the channels
// too; they are left out where they are certain to stay.
ValueId resample(Builder& b, Resize op, ValueId x, ValueId list) {
  require(b[list].rank() == 1 && b[list].dims()[0].may_be(op.axes.rank()), "expected ", op.axes.rank(),
          " scales or sizes, got ", b[list].type);
  const bool is_image = b[x].rank() > 2;
  const Shape order = is_image ? channels_last_order(b[x].rank()) : identity_permutation(b[x].rank());
  const Shape places = inverse_permutation(order);
  Shape axes;
  Shape entries;
  for (int i = 0; i < op.axes.rank(); ++i) {
    const int axis = normalize_axis(op.axes[i], b[x].rank());
    if (is_image && axis < 2 && keeps_size(b[list], i, b[x].dims()[axis])) continue;
    axes.push_back(places[axis]);
    entries.push_back(i);
  }
  if (entries.rank() < op.axes.rank()) list = pick(b, list, entries);
  op.axes = axes;
  const bool by_scales = is_float(b[list].dtype());
  const ValueId y = b.add(op, {transpose(b, x, order), by_scales ? kNoValue : list, by_scales ? list : kNoValue});
  return transpose(b, y, places);
}

Resize::Mode read_mode(Context& c) {
  return c.choice<Resize::Mode>("mode", {{"nearest", kNearest}, {"linear", kLinear}, {"bilinear", kLinear}});
}

// Also Resize in opset 10. Its text leaves rounding open; ONNX Runtime rounds down to enlarge and up to shrink.
ValueId lower_upsample(Context& c) {
  const ValueId x = c.input(0);
  const auto listed = [&](const std::vector<float>& list) {
    return c.b.constant(Tensor::of({std::ssize(list)}, list));
  };
  const ValueId scales = c.opset < 9 ? listed(c.attribute<std::vector<float>>("scales")) : c.float_input(1);
  Resize op{.axes = axes_from(0, c.b[x]), .mode = read_mode(c)};

  const Tensor& known = c.b[scales].known;
  const bool only_enlarges = known && std::ranges::all_of(to_vector<float>(known), [](float s) { return s >= 1; });
  if (op.mode == kLinear || only_enlarges) return resample(c.b, op, x, scales);
  const ValueId enlarged = resample(c.b, op, x, binary_scalar(c.b, BinaryKind::kMax, scales, 1));
  op.rounding = kCeil;
  return resample(c.b, op, enlarged, binary_scalar(c.b, BinaryKind::kMin, scales, 1));
}

ValueId lower_resize(Context& c) {
  if (c.opset < 11) return lower_upsample(c);
  const ValueId x = c.input(0);
  const auto axes = c.attribute<Integers>("axes", {});
  const Resize op{
      .axes = axes.empty() ? axes_from(0, c.b[x]) : Shape(axes),
      .mode = read_mode(c),
      .coordinates = c.choice<Resize::Coordinates>("coordinate_transformation_mode",
                                                   {{"half_pixel", kHalfPixel},
                                                    {"half_pixel_symmetric", kHalfPixelSymmetric},
                                                    {"pytorch_half_pixel", kHalfPixelOrZero},
                                                    {"align_corners", kAlignCorners},
                                                    {"asymmetric", kAsymmetric},
                                                    {"tf_half_pixel_for_nn", kPixelCenter}}),
      .rounding = c.choice<Resize::Rounding>(
          "nearest_mode",
          {{"round_prefer_floor", kHalfDown}, {"round_prefer_ceil", kHalfUp}, {"floor", kFloor}, {"ceil", kCeil}}),
  };
  if (c.flag("antialias")) unsupported("antialias");
  // These and the region of interest only matter to modes that are refused.
  c.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  c.ignore_input(1);

  // Before opset 13 the scales can't be left out, only empty.
  const auto is_given = [&](size_t index) { return c.has_input(index) && !same_dims(c.b[c.input(index)].dims(), {0}); };
  const bool by_scales = is_given(2);
  require(by_scales != is_given(3), "expected either scales or sizes");
  const auto policy = c.attribute<std::string_view>("keep_aspect_ratio_policy", "stretch");
  if (!by_scales && policy != "stretch") unsupported("keep_aspect_ratio_policy ", in_quotes(policy));
  return resample(c.b, op, x, by_scales ? c.float_input(2) : c.list("sizes", 3, 11));
}

constexpr Lowering kLowerings[] = {
    {"Resize", lower_resize},
    {"Upsample", lower_upsample, 7},
};

}  // namespace

Lowerings resize_lowerings() { return kLowerings; }

}  // namespace tercel::formats::onnx
