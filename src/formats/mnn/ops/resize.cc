// Resampling images.

#include <cmath>

#include "formats/common/positions.h"
#include "formats/common/taps.h"
#include "formats/mnn/lowering.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using enum Resize::Coordinates;

enum Method : uint8_t { kNearestBelow = 1, kLinear, kCubic, kNearest };

constexpr uint8_t kStaticUsage = 2;

Term floats(Builder& b, const std::vector<float>& values) {
  return {b, b.constant(Tensor::of({std::ssize(values)}, values))};
}

Method method_of(const schema::Interp& table) {
  if (table.resize_type() < kNearestBelow || table.resize_type() > kNearest)
    unsupported("resize type ", table.resize_type());
  return static_cast<Method>(table.resize_type());
}

// Result i lies at i * step + offset. All three have one element.
Term sample_evenly(Term x, int axis, Method method, Term size, Term step, Term offset) {
  const Term places = positions(size).to(DType::kFloat32) * step + offset;
  if (method == kNearestBelow || method == kNearest) {
    const Term indices = (method == kNearest ? places + 0.499 : places).apply(UnaryKind::kFloor);
    return x.gather(clamped(indices.to(DType::kInt64), x.size(axis)), axis);
  }
  Taps taps = taps_around(places, {.is_cubic = method == kCubic});
  if (method == kCubic) {  // MNN finds these taps by rounding towards zero, and their weights by rounding down.
    const Term truncated = places.to(DType::kInt64).to(DType::kFloat32);
    taps.indices = taps.indices + (truncated - places.apply(UnaryKind::kFloor)).unsqueeze({1});
  }
  return sample_axis(x, axis, taps);
}

// The table's entries for the spatial axes of a tensor of that rank.
template <class T>
std::vector<T> for_spatial_axes(int rank, T depth, T height, T width) {
  require(rank >= 3 && rank <= 5, "expected one to three spatial axes, got ", rank - 2);
  if (rank == 5) return {depth, height, width};
  return rank == 4 ? std::vector{height, width} : std::vector{height};
}

// What a resize asks for, with the channels first.
struct Target {
  Shape axes;
  Term list;                       // Sizes or scales.
  bool steps_follow_sizes = true;  // Or else they are the scales' reciprocals.
};

Target read_target(Context& c, const schema::Interp& table) {
  const int rank = c.b[c.input(0)].rank();
  const Shape all = identity_permutation(rank);
  const Shape spatial_axes = all.slice(std::min(rank, 2), rank);
  if (!c.has_input(1)) {
    const auto sizes =
        for_spatial_axes<int64_t>(rank, table.output_depth(), table.output_height(), table.output_width());
    if (std::ranges::count(sizes, 0) == 0) return {spatial_axes, {c.b, c.b.integers(sizes)}};
    return {spatial_axes,
            floats(c.b, for_spatial_axes(rank, table.depth_scale(), table.height_scale(), table.width_scale()))};
  }
  Term list(c.b, c.input_of_rank(1, 1));
  const Dim& length = list.value().dims()[0];
  if (!length.is_number()) unsupported("an open number of sizes");
  if (!length.is(rank)) {
    require(length.is(2) && rank == 4, "expected 2 or ", rank, " sizes or scales, got ", length);
    return {spatial_axes, list.to(DType::kInt64)};
  }
  const bool has_scales = is_float(list.dtype());
  const bool is_permuted = has_channels_last(c.layout(0)) && rank > 2;
  return {is_permuted ? channels_last_order(rank) : all, has_scales ? list : list.to(DType::kInt64), !has_scales};
}

Resize::Coordinates coordinates_of(const schema::Interp& table, const Target& target) {
  switch (table.coordinates()) {
    using enum schema::Coordinates;
    case NotSet:
      if (table.half_pixel_centers() && table.resize_type() != kNearestBelow) return kHalfPixel;
      return table.align_corners() && target.steps_follow_sizes ? kAlignCorners : kAsymmetric;
    case AlignCorners: return kAlignCorners;
    case HalfPixels: return kHalfPixel;
    case PytorchHalfPixels: return kHalfPixelOrZero;
    case Asymmetric: return kAsymmetric;
    case TensorflowHalfPixels: return kPixelCenter;
    default: unsupported("coordinates of mode ", static_cast<int>(table.coordinates()));
  }
}

// Whether every axis is certain to grow by a factor that passes `test`.
bool all_factors(Term x, const Target& target, bool (*test)(float)) {
  for (int i = 0; i < target.axes.rank(); ++i) {
    const Value& list = target.list.value();
    const Dim& size = x.value().dims()[target.axes[i]];
    if (keeps_size(list, i, size)) continue;
    if (is_float(list.dtype())) {
      if (!list.known || !test(to_vector<float>(list.known)[i])) return false;
    } else {
      const Dim wanted = list.elements()[i];
      if (!size.is_number() || !wanted.is_number() || size.is(0) || wanted.number() % size.number() != 0) return false;
      if (!test(static_cast<float>(wanted.number()) / static_cast<float>(size.number()))) return false;
    }
  }
  return true;
}

// The size of the result along the target's axis number `index`.
Term wanted_size(Term x, const Target& target, int index) {
  const Term entry = target.list.at(index);
  if (!is_float(entry.dtype())) return not_negative(entry, "a size");
  const Term scale = expect(entry, entry.constant(0) < entry, "a scale is not positive");
  return (scale * x.size(static_cast<int>(target.axes[index])).to(DType::kFloat32)).to(DType::kInt64);
}

// The IR's operator serves wherever it is certain to pick the pixels that MNN's float arithmetic does.
Term interpolate(Term x, Method method, Resize::Coordinates coordinates, const Target& target) {
  const auto is_whole = [](float factor) { return factor == std::floor(factor); };
  const auto is_exact = [](float factor) {
    return factor >= 1 && factor <= 256 && std::exp2(std::ilogb(factor)) == factor;
  };
  const bool by_steps = target.steps_follow_sizes || coordinates == kAlignCorners || all_factors(x, target, is_whole);
  const bool has_same_formula =
      method == kNearestBelow && by_steps && (coordinates == kAsymmetric || coordinates == kAlignCorners);
  const bool has_no_rounding = method != kCubic && coordinates != kAlignCorners && all_factors(x, target, is_exact);
  if (method == kLinear || has_same_formula || has_no_rounding) {
    const Resize op{target.axes, method == kLinear ? Resize::Mode::kLinear : Resize::Mode::kNearest, coordinates,
                    method == kNearest ? Resize::Rounding::kHalfDown : Resize::Rounding::kFloor, by_steps};
    return x.with(resample(x.builder(), op, x, target.list));
  }

  for (int i = 0; i < target.axes.rank(); ++i) {
    const auto axis = static_cast<int>(target.axes[i]);
    if (keeps_size(target.list.value(), i, x.value().dims()[axis])) continue;
    const Term input = x.size(axis).to(DType::kFloat32);
    const Term size = wanted_size(x, target, i);
    const Term output = size.to(DType::kFloat32);
    Term step = by_steps ? input / output : input.constant(1) / target.list.at(i);
    Term offset = step.constant(0);
    if (coordinates == kAlignCorners) {
      const Term gaps = (output - 1.0).apply(kMax, 1.0);
      step = (input - 1.0) / gaps;
    } else if (coordinates != kAsymmetric) {
      offset = step * 0.5 - (coordinates == kPixelCenter ? 0.0 : 0.5);
      if (coordinates == kHalfPixelOrZero) offset = where(output.constant(1) < output, offset, 0);
    }
    x = sample_evenly(x, axis, method, size, step, offset);
  }
  return x;
}

// In a static model, the result's description has its sizes.
Target described_target(Context& c) {
  const int rank = c.b[c.input(0)].rank();
  for (const schema::TensorDescription* description : *c.body.descriptions) {
    if (description->index() != c.op.outputs()->Get(0) || description->blob() == nullptr) continue;
    const Shape dims = to_shape(description->blob()->dims());
    require(rank >= 2 && dims.rank() == rank, "expected a result of ", rank, " axes, got ", dims);
    return {identity_permutation(rank).slice(2, rank), {c.b, c.b.integers(dims.slice(2, rank))}};
  }
  invalid("its result has no description");
}

// Static models and Interp3D have MNN's working form of the table, where the scales are the steps.
Term interpolate_by_steps(Term x, const schema::Interp& table, const Target& target) {
  const auto steps = for_spatial_axes(x.rank(), table.depth_scale(), table.height_scale(), table.width_scale());
  const auto offsets = for_spatial_axes(x.rank(), table.depth_offset(), table.height_offset(), table.width_offset());
  Builder& b = x.builder();
  for (int i = 0; i < target.axes.rank(); ++i) {
    const auto axis = static_cast<int>(target.axes[i]);
    if (axis < 2) continue;
    const Term size = wanted_size(x, target, i);
    const Term step = floats(b, {steps[axis - 2]});
    x = sample_evenly(x, axis, method_of(table), size, step, floats(b, {offsets[axis - 2]}));
  }
  return x;
}

ValueId interp(Context& c) {
  const auto& table = c.parameters<schema::Interp>();
  const Term x(c.b, in_layout(c.b, c.operand(0), Layout::NCHW));
  const bool is_static = c.reading.file.net().usage() == kStaticUsage;
  const Target target = is_static ? described_target(c) : read_target(c, table);
  const Term y = is_static || c.op.type() == schema::OpType::Interp3D
                     ? interpolate_by_steps(x, table, target)
                     : interpolate(x, method_of(table), coordinates_of(table, target), target);
  return in_layout(c.b, {y, Layout::NCHW}, c.layout(0));
}

ValueId resize(Context& c) {
  const auto& table = c.parameters<schema::Resize>();
  c.input_of_rank(0, 4);
  const Resize op{.axes = {1, 2}, .mode = Resize::Mode::kLinear, .multiply_by_step = true};
  const ValueId x = c.channels_last_input(0);
  return c.from_channels_last(c.b.add(op, {x, kNoValue, floats(c.b, {table.y_scale(), table.x_scale()})}));
}

bool is_nearest(schema::Sampling sampling) {
  if (sampling != schema::Sampling::BILINEAR && sampling != schema::Sampling::NEAREST) {
    unsupported("sampling mode ", static_cast<int>(sampling));
  }
  return sampling == schema::Sampling::NEAREST;
}

// MNN repeats the border in every mode but ZEROS.
ValueId grid_sample(Context& c) {
  const auto& table = c.parameters<schema::GridSample>();
  if (table.backward()) unsupported("a gradient for its result");
  if (table.border() < schema::Border::MIN || table.border() > schema::Border::MAX) {
    unsupported("border mode ", static_cast<int>(table.border()));
  }
  const Term x(c.b, c.input(0));
  require(x.rank() == 4 || x.rank() == 5, "expected two or three spatial axes, got ", x.value().type);
  return sample_grid(x, x.with(c.input_of_rank(1, x.rank())),
                     is_nearest(table.mode()) ? Interpolation::kNearestHalfUp : Interpolation::kLinear,
                     table.border() == schema::Border::ZEROS ? Outside::kZeros : Outside::kBorder,
                     table.align_corners() ? 0 : 0.5);
}

// (images [batch, height, width, C], boxes [n, 4], their images [n], size [2]). A box is (top, left, bottom, right),
// from 0 to 1. The batch is sampled like a third axis, so that a box whose image is missing gives zeros.
ValueId crop_and_resize(Context& c) {
  const auto& table = c.parameters<schema::CropAndResize>();
  const Term x = Term(c.b, c.input_of_rank(0, 4)).to(DType::kFloat32);
  const Term boxes =
      expect_shape(x.with(c.input_of_rank(1, 2)), {sizes_of(c.b, c.input(1), 0, 1), c.b.integers({4})}, "the boxes");
  const Term sizes = x.with(at_least(c.b, reshape(c.b, c.list_input(3), {2}), 1, "the size of a crop"));
  const ValueIds shape{boxes.size(0), sizes};
  const auto as_points = [&](Term values) {
    const Term spread = values.broadcast(shape);
    return spread.reshape({c.b.integers({1}), size_product(c.b, spread, 0, 3)});
  };

  const Term images = x.with(c.list_input(2)).to(DType::kFloat32).unsqueeze({1, 2});
  std::vector<Taps> axes{single_taps(as_points(images))};
  Term is_within = x.with(c.b.scalar(DType::kBool, 1));
  for (int axis = 0; axis < 2; ++axis) {
    const Term start = boxes.slice(1, axis, axis + 1);
    const Term end = boxes.slice(1, axis + 2, axis + 3);
    const Term last = (x.size(1 + axis) - 1.0).to(DType::kFloat32);
    const Term gaps = (sizes.at(axis) - 1.0).to(DType::kFloat32);
    const Term step = (end - start) * last / gaps;
    const Term offsets = positions(sizes.at(axis)).to(DType::kFloat32) * step;
    const Term spaced = start * last + offsets;
    const Term middle = (start + end) * 0.5 * last;
    const Term places = where(gaps <= 0.0, middle, spaced).unsqueeze({2 - axis});
    const Term is_not_before = places.constant(0) <= places;
    is_within = is_within & (is_not_before & (places <= last));
    const Term points = as_points(places);
    axes.push_back(is_nearest(table.method()) ? single_taps((points + 0.5).apply(UnaryKind::kFloor))
                                              : taps_around(points, {}));
  }
  const Term samples = sample_points(x.unsqueeze({0}), axes);
  const Term crops = samples.reshape({shape[0], sizes, x.size(3)});
  return where(is_within.unsqueeze({3}), crops, table.extrapolation_value());
}

constexpr Lowering kResizeLowerings[] = {
    {schema::OpType::CropAndResize, crop_and_resize},
    {schema::OpType::GridSample, grid_sample},
    {schema::OpType::Interp, interp},
    {schema::OpType::Interp3D, interp},
    {schema::OpType::Resize, resize},
};

}  // namespace

Lowerings resize_lowerings() { return kResizeLowerings; }

}  // namespace tercel::formats::mnn
