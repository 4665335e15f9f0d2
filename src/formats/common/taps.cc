#include "formats/common/taps.h"

namespace tercel::formats {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

Term weight_at(Term distance, const Filter& filter) {
  if (!filter.is_cubic) return (distance.constant(1) - distance).apply(kMax, 0.0);
  const double a = filter.a;
  const Term x = distance.apply(kMin, 2.0);
  const Term inner = (x * (a + 2) - (a + 3)) * x * x + 1.0;
  const Term outer = (((x - 5.0) * x + 8.0) * x - 4.0) * a;
  return where(x < 1.0, inner, outer);
}

// An axis of an image, whose ends are the centres of its outer pixels or, with a margin of 1/2, their edges.
struct Extent {
  Term size;
  double margin;

  Term length() const { return size + (2 * margin - 1); }

  Term reflect(Term x) const {
    const Term span = length();
    const Term period = (span * 2.0).apply(kMax, 1.0);
    const Term phase = (x + margin).apply(kAbs).apply(kMod, period);
    return phase.apply(kMin, period - phase).apply(kMin, span) - margin;
  }
  Term confine(Term x, Outside outside) const {
    if (outside == Outside::kZeros) return x;
    return outside == Outside::kBorder ? clamped(x, size) : reflect(x);
  }
};

}  // namespace

Taps taps_around(Term coordinates, const Filter& filter, std::optional<Term> sharpness) {
  Term reach = coordinates.constant(filter.is_cubic ? 2 : 1);
  if (sharpness) reach = (reach / *sharpness).apply(kCeil);
  const Term steps = positions((reach * 2.0).to(DType::kInt64)).to(reach.dtype()) - reach + 1.0;
  const Term centres = coordinates.unsqueeze({-1});
  const Term indices = centres.apply(kFloor) + steps;
  const Term distances = (indices - centres).apply(kAbs);
  return {indices, weight_at(sharpness ? distances * *sharpness : distances, filter)};
}

Taps single_taps(Term coordinates) {
  const Term indices = coordinates.unsqueeze({-1});
  return {indices, indices.constant(1).broadcast({indices.shape()})};
}

Term sample_points(Term image, const std::vector<Taps>& axes) {
  Builder& b = image.builder();
  const int rank = static_cast<int>(axes.size());
  // Each axis gets a zero at its end, for the taps outside it.
  std::vector<int64_t> pads(2 * static_cast<size_t>(image.rank()), 0);
  std::fill_n(pads.begin() + image.rank() + 1, rank, 1);
  const Term padded = image.with(b.add(Pad{}, {image, b.integers(pads)}));

  // Both grow to [batch, points, taps of each axis...].
  Term pixels = count_of(b, 0);
  Term weights = image.constant(1);
  Shape tap_axes;
  for (int axis = 0; axis < rank; ++axis) {
    Shape others;
    for (int other = 0; other < rank; ++other) {
      if (other != axis) others.push_back(2 + other);
    }
    const Term indices = axes[axis].indices.unsqueeze(others);
    const Term size = image.size(1 + axis).to(indices.dtype());
    const Term index = where(is_inside(indices, size), indices, size).to(DType::kInt64);
    pixels = pixels * padded.size(1 + axis) + index;
    weights = axes[axis].weights.unsqueeze(others).to(image.dtype()) * weights;
    tap_axes.push_back(2 + axis);
  }
  const Term rows = padded.reshape({image.size(0), size_product(b, padded, 1, 1 + rank), image.size(-1)});
  const Term values = rows.gather(pixels, 1, 1);
  return (values * weights.unsqueeze({-1})).sum(tap_axes).squeeze(tap_axes);
}

Term aligned(Term table, Term x, int axis) {
  return table.reshape({table.shape(), x.builder().integers(Shape::filled(x.rank() - 1 - axis, 1))});
}

Term sample_axis(Term x, int axis, const Taps& taps) {
  const Term values = x.gather(clamped(taps.indices, x.size(axis).to(taps.indices.dtype())).to(DType::kInt64), axis);
  return (values * aligned(taps.weights, x, axis)).sum({axis + 1}).squeeze({axis + 1});
}

Term sample_grid(Term x, Term points, Interpolation mode, Outside outside, double margin) {
  using enum Interpolation;
  Builder& b = x.builder();
  const bool is_nearest = mode == kNearest || mode == kNearestHalfUp;
  const int rank = x.rank() - 2;
  const Term grid =
      expect_shape(points.widened(), {x.size(0), points.sizes(1, 1 + rank), b.integers({rank})}, "the grid");
  const Term listed = grid.reshape({grid.size(0), size_product(b, grid, 1, 1 + rank), grid.size(-1)});

  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Extent extent{x.size(2 + axis).to(grid.dtype()), margin};
    const Term unit = (listed.gather(b.scalar(DType::kInt64, rank - 1 - axis), 2) + 1.0) * 0.5;
    const Term coordinates = unit * extent.length() - extent.margin;
    Taps taps = is_nearest
                    ? single_taps(mode == kNearest ? coordinates.apply(kRound) : (coordinates + 0.5).apply(kFloor))
                    : taps_around(coordinates, {mode == kCubic});
    taps.indices = extent.confine(taps.indices, outside);
    axes.push_back(taps);
  }
  const Term image = is_float(x.dtype())                   ? x.widened()
                     : is_nearest && is_integer(x.dtype()) ? x
                                                           : x.to(DType::kFloat64);
  const Term y = sample_points(image.channels_last(), axes);
  return y.reshape({grid.sizes(0, 1 + rank), x.size(1)}).channels_first().to(x.dtype());
}

bool keeps_size(const Value& list, int index, const Dim& dim) {
  if (is_float(list.dtype())) return list.known && to_vector<float>(list.known)[index] == 1;
  return list.elements()[index].is(dim);
}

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

}  // namespace tercel::formats
