// From the values of a tensor to the scale and zero point of its int8.
#pragma once

#include <span>
#include <vector>

#include "tercel/quantize.h"

namespace tercel::quantizer {

// It always holds 0, which padding needs exactly.
struct Range {
  float low = 0;
  float high = 0;

  void include(const Range& other);
  // Returns false if any of them isn't finite, which leaves the range meaningless.
  bool include(std::span<const float> values);
};

Quantization int8_quantization(const Range& range);

class Histogram {
 public:
  // `extremes` holds all that will be added.
  explicit Histogram(const Range& extremes);

  void add(std::span<const float> values);
  Range range(Ranges method) const;

 private:
  double edge(size_t bin) const { return extremes_.low + static_cast<double>(bin) * width_; }
  Range percentile_range() const;
  Range least_squares_range() const;
  double squared_error(const Range& range) const;

  Range extremes_;
  double width_;
  std::vector<int64_t> counts_;  // Without zeros, which are exact in any range.
};

}  // namespace tercel::quantizer
