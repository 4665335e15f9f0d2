#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x, sizes?, scales?): resamples `axes`. Exactly one of the two lists is given, with an entry for each of `axes`;
// a scale gives the size floor(input * scale). Samples beyond the edge repeat it.
struct Resize {
  enum class Mode { kNearest, kLinear };
  // Where result i lies in the input.
  enum class Coordinates {
    kAsymmetric,          // i / scale
    kAlignCorners,        // i * (input - 1) / (output - 1)
    kHalfPixel,           // (i + 0.5) / scale - 0.5
    kHalfPixelOrZero,     // The same, but 0 if there is one result.
    kHalfPixelSymmetric,  // The same, shifted so that rounding the size down crops both ends alike.
    kPixelCenter,         // (i + 0.5) / scale
  };
  enum class Rounding { kFloor, kCeil, kHalfDown, kHalfUp };

  Shape axes;
  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kAsymmetric;
  Rounding rounding = Rounding::kFloor;  // For kNearest.
  // Coordinates are computed in float32, and which side of a tie they fall on depends on how: by dividing by
  // output / input or, if this is set, by multiplying by input / output.
  bool multiply_by_step = false;

  static constexpr uint32_t kShapeOperands = kOperandSet<1, 2>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  // A result along one axis is input[low] + weight * (input[high] - input[low]).
  struct Sample {
    int64_t low;
    int64_t high;
    float weight;
  };
  // `scale` is 0 where sizes are given.
  Sample sample(int64_t position, int64_t input, int64_t output, float scale) const;
};

}  // namespace tercel::ir
