// Interpolation as weighted sums of gathered elements.
#pragma once

#include <vector>

#include "formats/onnx/ops/term.h"

namespace tercel::formats::onnx {

// A weight as a function of the distance from a coordinate: a triangle, or Keys' cubic with the parameter `a`.
struct Filter {
  bool is_cubic = false;
  double a = -0.75;
};

// The elements along one axis that make up each sample. Both are floats of the shape [samples..., taps].
struct Taps {
  Term indices;  // They may lie outside the axis.
  Term weights;
};

// With a `sharpness` below 1, which has one element, the filter is wider by its reciprocal.
Taps taps_around(Term coordinates, const Filter& filter, std::optional<Term> sharpness = {});
// One tap for each of the whole `coordinates`.
Taps single_taps(Term coordinates);

// Samples [batch, spatial..., C] to [batch, points, C], by taps [batch, points, taps] for each spatial axis. Outside
// the image there are zeros.
Term sample_points(Term image, const std::vector<Taps>& axes);

}  // namespace tercel::formats::onnx
