// Interpolation as weighted sums of gathered elements.
#pragma once

#include <vector>

#include "formats/common/term.h"

namespace tercel::formats {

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

// With axes of size 1 after it, so that its first goes with `axis` of x.
Term aligned(Term table, Term x, int axis);
// Resamples one axis by taps [results, taps]. Outside it, its ends repeat.
Term sample_axis(Term x, int axis, const Taps& taps);

enum class Interpolation : uint8_t { kNearest, kNearestHalfUp, kLinear, kCubic };  // The first has ties to even.
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

// Samples x [batch, C, spatial...] at the points of a grid [batch, results..., spatial rank], which list the last axis
// first. -1 and 1 are the centres of the outer pixels or, with a margin of 1/2, their edges.
Term sample_grid(Term x, Term points, Interpolation mode, Outside outside, double margin);

// Whether entry `index` of a list of scales or sizes is certain to leave the dimension as it is.
bool keeps_size(const ir::Value& list, int index, const ir::Dim& dim);
// Applies `op` to an x whose channels come first. `list` has the scales or the sizes of `op.axes`. The batch and the
// channels are left out where they are certain to stay.
ir::ValueId resample(ir::Builder& b, ir::Resize op, ir::ValueId x, ir::ValueId list);

}  // namespace tercel::formats
