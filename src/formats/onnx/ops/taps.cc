#include "formats/onnx/ops/taps.h"

namespace tercel::formats::onnx {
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
  Integers pads(2 * static_cast<size_t>(image.rank()), 0);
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

}  // namespace tercel::formats::onnx
