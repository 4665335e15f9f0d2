#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x [images, height, width, C], boxes [n, 4], image indices [n]) -> [n, rows, columns, C]
// A box is (left, top, right, bottom). It is cut into bins, and each gives a result: 0 if it has nothing in the image.
struct RegionPool {
  enum class Kind : uint8_t {
    kMeanOfSamples,  // Of a grid of bilinear samples. Those more than a pixel outside the image are 0.
    kMaxOfSamples,   // The greatest of them.
    kMaxOfTerms,     // The greatest of the four weighted pixels of any such sample.
    kMaxOfPixels,    // The corners are rounded to pixels, which belong to the box, and the bins are rounded outwards.
  };

  Kind kind = Kind::kMeanOfSamples;
  int64_t rows = 1;
  int64_t columns = 1;
  float scale = 1;          // From the boxes' units to pixels.
  int64_t samples = 0;      // Along each side of a bin, or 0 for as many as it has pixels.
  bool half_pixel = false;  // Whether pixel i has its centre at i + 1/2. If not, no box is smaller than a pixel.

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
