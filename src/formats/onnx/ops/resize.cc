// Resizing and cropping images.
#include "formats/common/taps.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum Resize::Coordinates;
using enum Resize::Mode;

// What Resize can ask for beyond the IR's operator.
struct Extras {
  std::optional<Filter> filter;  // Unless the nearest element is taken.
  bool antialias = false;
  bool exclude_outside = false;
  std::optional<Term> region;  // To crop first: where each axis starts, then where each ends, from 0 to 1.
  double extrapolation = 0;
};

// The lists of a resize that is spelled out, with an entry for each axis.
struct Target {
  Term sizes;
  Term scales;  // float32
};

// One entry of these, in the type that coordinates are computed in.
struct Stretch {
  Term input;
  Term output;
  Term scale;
};

Term source_coordinates(Resize::Coordinates kind, Term places, const Stretch& s) {
  if (kind == kAsymmetric) return places / s.scale;
  if (kind == kAlignCorners) {
    const Term gaps = (s.output - 1.0).apply(kMax, 1.0);
    return places * (s.input - 1.0) / gaps;
  }
  const Term centres = (places + 0.5) / s.scale;
  if (kind == kPixelCenter) return centres;
  const Term x = centres - 0.5;
  if (kind == kHalfPixelSymmetric) return x + (s.input - s.output / s.scale) * 0.5;
  return kind == kHalfPixelOrZero ? where(s.output.constant(1) < s.output, x, 0) : x;
}

// A single result lies in the middle.
Term cropped_coordinates(Term start, Term end, Term places, const Stretch& s) {
  const Term last = s.input - 1.0;
  const Term length = end - start;
  const Term gaps = s.output - 1.0;
  const Term spread = places * length * last / gaps;
  const Term middle = length * last * 0.5;
  const Term offsets = where(gaps <= 0.0, middle, spread);
  return offsets + start * last;
}

Term rounded(Term x, Resize::Rounding rounding) {
  if (rounding == Resize::Rounding::kHalfDown || rounding == Resize::Rounding::kHalfUp)
    x = x + (rounding == Resize::Rounding::kHalfUp ? 0.5 : -0.5);
  return x.apply(rounding == Resize::Rounding::kFloor || rounding == Resize::Rounding::kHalfUp ? UnaryKind::kFloor
                                                                                               : UnaryKind::kCeil);
}

Term filter_axis(Term x, int axis, Term coordinates, const Stretch& s, const Filter& filter, const Extras& extras) {
  auto [indices, weights] =
      taps_around(coordinates, filter, extras.antialias ? std::optional(s.scale.apply(kMin, 1.0)) : std::nullopt);
  if (extras.exclude_outside) weights = where(is_inside(indices, s.input), weights, 0);
  if (extras.exclude_outside || extras.antialias) {
    const Term total = weights.sum({1});
    weights = weights / where(total.apply(kEqual, 0.0), total.constant(1), total);
  }
  return sample_axis(x, axis, {indices, weights});
}

// One axis after the other, by gathers.
ValueId spell_out(const Resize& op, const Extras& extras, Term input, const Target& target) {
  const bool is_double = input.dtype() == DType::kFloat64 || (!is_float(input.dtype()) && size_of(input.dtype()) > 2);
  const DType real = extras.filter && is_double ? DType::kFloat64 : DType::kFloat32;
  Term x = extras.filter ? input.to(real) : input;
  for (int i = 0; i < op.axes.rank(); ++i) {
    const auto axis = static_cast<int>(op.axes[i]);
    const Term size = target.sizes.at(i);
    const Stretch s{x.size(axis).to(real), size.to(real), target.scales.at(i).to(real)};
    const auto bound = [&](int index) { return extras.region->at(index).to(real); };
    const bool is_whole =
        !extras.region || (bound(i).value().scalar() == 0.0 && bound(op.axes.rank() + i).value().scalar() == 1.0);
    const Dim& dim = x.value().dims()[axis];
    const bool keeps_symbol = dim.is_symbol() && size.value().elements()[0].is(dim);
    if (is_whole && (keeps_symbol || s.scale.value().scalar() == 1.0)) continue;

    const Term places = positions(size).to(real);
    Term coordinates = places;
    if (extras.region) {
      const Term start = bound(i);
      coordinates = cropped_coordinates(start, bound(op.axes.rank() + i), places, s);
    } else {
      const Term moved = source_coordinates(op.coordinates, places, s);
      coordinates = where(s.scale.apply(kEqual, 1.0), places, moved);
    }
    x = extras.filter ? filter_axis(x, axis, coordinates, s, *extras.filter, extras)
                      : x.gather(clamped(rounded(coordinates, op.rounding), s.input).to(DType::kInt64), axis);
    if (extras.region) {
      const Term is_cropped = clamped(coordinates, s.input).apply(kEqual, coordinates);
      x = where(aligned(is_cropped, x, axis), x, extras.extrapolation);
    }
  }
  return (extras.filter && !is_float(input.dtype()) ? x.apply(UnaryKind::kRound) : x).to(input.dtype());
}

enum class Aspect { kStretch, kNotLarger, kNotSmaller };

Target target_of(Term x, const Shape& axes, Term list, Aspect aspect) {
  list = expect_shape(list, {x.builder().integers({axes.rank()})}, "the scales or sizes");
  const Term inputs = x.with(pick(x.builder(), x.shape(), axes)).to(DType::kFloat32);
  if (is_float(list.dtype())) {
    const Term scales = expect(list, list.constant(0) < list, "a scale is not positive").to(DType::kFloat32);
    return {(inputs * scales).to(DType::kInt64), scales};
  }
  const Term sizes = not_negative(list, "a size");
  // Any scale will do for an axis that is or becomes empty.
  const Term least = inputs.apply(kMax, 1.0);
  const Term ratios = sizes.to(DType::kFloat32) / least;
  if (aspect == Aspect::kStretch) return {sizes, where(sizes.constant(0) < sizes, ratios, 0.5)};
  const Term scale = ratios.reduce(aspect == Aspect::kNotLarger ? Reduce::Kind::kMin : Reduce::Kind::kMax, {0});
  return {(inputs * scale + 0.5).to(DType::kInt64), scale.broadcast({sizes.shape()})};
}

ValueId resize(Resize op, const Extras& extras, Term x, Term list, Aspect aspect = Aspect::kStretch) {
  const bool has_plain_filter =
      !extras.filter || (!extras.filter->is_cubic && !extras.antialias && is_float(x.dtype()));
  op.mode = extras.filter ? kLinear : kNearest;
  if (has_plain_filter && !extras.region && aspect == Aspect::kStretch) return resample(x.builder(), op, x, list);
  for (int64_t& axis : op.axes) axis = normalize_axis(axis, x.rank());
  for (const int64_t axis : op.axes)
    require(std::ranges::count(op.axes, axis) == 1, "the axes ", op.axes, " repeat one");
  return spell_out(op, extras, x, target_of(x, op.axes, list, aspect));
}

std::optional<Filter> read_filter(Context& c) {
  const Filter cubic{.is_cubic = true, .a = c.real("cubic_coeff_a", -0.75F)};
  return c.choice<std::optional<Filter>>(
      "mode", {{"nearest", std::nullopt}, {"linear", Filter{}}, {"bilinear", Filter{}}, {"cubic", cubic}});
}

// Also Resize in opset 10. Its text leaves rounding open; ONNX Runtime rounds down to enlarge and up to shrink.
ValueId lower_upsample(Context& c) {
  const ValueId x = c.input(0);
  const auto listed = [&](const std::vector<float>& list) {
    return c.b.constant(Tensor::of({std::ssize(list)}, list));
  };
  const ValueId scales = c.opset < 9 ? listed(c.attribute<std::vector<float>>("scales")) : c.float_input(1);
  Resize op{.axes = axes_from(0, c.b[x])};
  if (const auto filter = read_filter(c)) return resize(op, {filter}, {c.b, x}, {c.b, scales});

  const Tensor& known = c.b[scales].known;
  const bool only_enlarges = known && std::ranges::all_of(to_vector<float>(known), [](float s) { return s >= 1; });
  if (only_enlarges) return resample(c.b, op, x, scales);
  const ValueId enlarged = resample(c.b, op, x, binary_scalar(c.b, kMax, scales, 1));
  op.rounding = Resize::Rounding::kCeil;
  return resample(c.b, op, enlarged, binary_scalar(c.b, kMin, scales, 1));
}

ValueId lower_resize(Context& c) {
  if (c.opset < 11) return lower_upsample(c);
  const Term x(c.b, c.input(0));
  const auto axes = c.attribute<Integers>("axes", {});
  const auto coordinates = c.choice<std::optional<Resize::Coordinates>>("coordinate_transformation_mode",
                                                                        {{"half_pixel", kHalfPixel},
                                                                         {"half_pixel_symmetric", kHalfPixelSymmetric},
                                                                         {"pytorch_half_pixel", kHalfPixelOrZero},
                                                                         {"align_corners", kAlignCorners},
                                                                         {"asymmetric", kAsymmetric},
                                                                         {"tf_half_pixel_for_nn", kPixelCenter},
                                                                         {"tf_crop_and_resize", std::nullopt}});
  const Resize op{
      .axes = axes.empty() ? axes_from(0, x.value()) : Shape(axes),
      .coordinates = coordinates.value_or(kAlignCorners),
      .rounding = c.choice<Resize::Rounding>("nearest_mode", {{"round_prefer_floor", Resize::Rounding::kHalfDown},
                                                              {"round_prefer_ceil", Resize::Rounding::kHalfUp},
                                                              {"floor", Resize::Rounding::kFloor},
                                                              {"ceil", Resize::Rounding::kCeil}}),
  };
  Extras extras{.filter = read_filter(c),
                .antialias = c.flag("antialias"),
                .exclude_outside = c.flag("exclude_outside"),
                .extrapolation = c.real("extrapolation_value", 0)};
  c.ignore_input(1);
  if (!coordinates) {
    const Term region(c.b, c.float_input(1));
    extras.region = expect_shape(region, {c.b.integers({int64_t{2} * op.axes.rank()})}, "the roi");
  }

  // Before opset 13 the scales can't be left out, only empty.
  const auto is_given = [&](size_t index) { return c.has_input(index) && !same_dims(c.b[c.input(index)].dims(), {0}); };
  const bool by_scales = is_given(2);
  require(by_scales != is_given(3), "expected either scales or sizes");
  const auto aspect = c.choice<Aspect>(
      "keep_aspect_ratio_policy",
      {{"stretch", Aspect::kStretch}, {"not_larger", Aspect::kNotLarger}, {"not_smaller", Aspect::kNotSmaller}});
  if (by_scales) return resize(op, extras, x, x.with(c.float_input(2)));
  return resize(op, extras, x, x.with(c.list("sizes", 3, 11)), aspect);
}

// `border` is (left, top, right, bottom), and `scale` a height and a width that replace the last two.
ValueId lower_crop(Context& c) {
  const Term x = ranked_input(c, 0, 4);
  const auto border = c.attribute<Integers>("border");
  const auto size = c.attribute<Integers>("scale", {});
  const auto is_length = [](int64_t value) { return value >= 0 && value <= kMaxElements; };
  require(border.size() == 4 && std::ranges::all_of(border, is_length), "expected four widths of a border, got ",
          border);
  require(size.empty() || (size.size() == 2 && std::ranges::all_of(size, is_length)),
          "expected a height and a width, got ", size);
  const Term starts = x.with(c.b.integers({border[1], border[0]}));
  const Term limits = x.sizes(2, 4) - x.with(c.b.integers({border[3], border[2]}));
  const Term ends = size.empty() ? limits : starts + x.with(c.b.integers(size));
  const Term fits = size.empty() ? starts <= ends : ends <= x.sizes(2, 4);
  return c.b.add(Slice{}, {x, starts, expect(ends, fits, "the crop doesn't fit in the image"), c.b.integers({2, 3})});
}

constexpr Lowering kResizeLowerings[] = {
    {"Crop", lower_crop},
    {"Resize", lower_resize},
    {"Upsample", lower_upsample, 7},
};

}  // namespace

Lowerings resize_lowerings() { return kResizeLowerings; }

}  // namespace tercel::formats::onnx
