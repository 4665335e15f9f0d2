#include "quantize/ranges.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tercel::quantizer {
namespace {

constexpr size_t kBins = 4096;
constexpr double kSteps = 255;
constexpr double kOutlierShare = 1e-5;
// Products of scales must stay normal numbers.
constexpr double kLeastScale = 1e-12;

}  // namespace

void Range::include(const Range& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

bool Range::include(std::span<const float> values) {
  Range seen = *this;
  bool has_nan = false;
  for (const float value : values) {
    seen.low = std::min(seen.low, value);
    seen.high = std::max(seen.high, value);
    has_nan |= std::isnan(value);
  }
  *this = seen;
  return !has_nan && std::isfinite(low) && std::isfinite(high);
}

Quantization int8_quantization(const Range& range) {
  const double width = static_cast<double>(range.high) - range.low;
  const double scale = width == 0 ? 1 / kSteps : std::max(width / kSteps, kLeastScale);
  return {{static_cast<float>(scale)}, {static_cast<int32_t>(std::lround(-range.low / scale)) + INT8_MIN}};
}

Histogram::Histogram(const Range& extremes)
    : extremes_(extremes), width_((static_cast<double>(extremes.high) - extremes.low) / kBins), counts_(kBins) {}

void Histogram::add(std::span<const float> values) {
  if (width_ == 0) return;
  const double low = extremes_.low;
  const double bins_per_unit = 1 / width_;
  for (const float value : values) {
    // A model with random operators may stray from the extremes, even to NaN.
    const double place = std::max(0.0, std::min((value - low) * bins_per_unit, kBins - 1.0));
    counts_[static_cast<int>(place)] += value != 0 ? 1 : 0;
  }
}

Range Histogram::range(Ranges method) const {
  if (method == Ranges::kMinMax || width_ == 0) return extremes_;
  return method == Ranges::kPercentile ? percentile_range() : least_squares_range();
}

Range Histogram::percentile_range() const {
  const auto outliers =
      static_cast<int64_t>(kOutlierShare * static_cast<double>(std::reduce(counts_.begin(), counts_.end())));
  size_t first = 0;
  for (int64_t left = outliers; first + 1 < kBins && counts_[first] <= left; ++first) left -= counts_[first];
  size_t last = kBins - 1;
  for (int64_t left = outliers; last > first && counts_[last] <= left; --last) left -= counts_[last];
  return {static_cast<float>(std::min(edge(first), 0.0)), static_cast<float>(std::max(edge(last + 1), 0.0))};
}

// Within the range, rounding errors are taken as uniform. Counting them bin by bin would fit the bins, not the data.
double Histogram::squared_error(const Range& range) const {
  const double step = (static_cast<double>(range.high) - range.low) / kSteps;
  double sum = 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double centre = edge(bin) + width_ / 2;
    const double clipped = std::max({range.low - centre, centre - range.high, 0.0});
    sum += static_cast<double>(counts_[bin]) * (clipped * clipped + step * step / 12);
  }
  return sum;
}

// The error is convex in each end, so they take turns to shrink for as long as that helps.
Range Histogram::least_squares_range() const {
  constexpr float kShrink = 0.99F;
  Range best = extremes_;
  double least = squared_error(best);
  for (bool improves = true; improves;) {
    improves = false;
    for (float Range::*end : {&Range::low, &Range::high}) {
      Range trial = best;
      trial.*end *= kShrink;
      if (const double error = squared_error(trial); error < least) {
        best = trial;
        least = error;
        improves = true;
      }
    }
  }
  return best;
}

}  // namespace tercel::quantizer
