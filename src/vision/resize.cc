#include "vision/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tercel::vision {
namespace {

// The neighbouring source pixels that make one of the result, along one axis.
struct Taps {
  int64_t first;
  std::vector<float> weights;
};

std::vector<Taps> taps_for(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all;
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    Taps& taps = all.emplace_back(Taps{std::max<int64_t>(std::floor(centre - radius) + 1, 0)});
    for (int64_t source = taps.first; source < from && source < centre + radius; ++source) {
      taps.weights.push_back(static_cast<float>(radius - std::abs(source - centre)));
    }
    const double total = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0);
    for (float& weight : taps.weights) weight = static_cast<float>(weight / total);
  }
  return all;
}

void blend_rows(const Image& image, const Taps& taps, std::span<float> blend) {
  std::ranges::fill(blend, 0.0F);
  int64_t y = taps.first;
  for (const float weight : taps.weights) {
    const uint8_t* const row = image.at(0, y++);
    for (size_t i = 0; i < blend.size(); ++i) blend[i] += weight * row[i];
  }
}

uint8_t blend_columns(const float* channel, const Taps& taps) {
  float sum = 0.5F;
  for (size_t i = 0; i < taps.weights.size(); ++i)
    sum += taps.weights[i] * channel[(taps.first + i) * Image::kChannels];
  return static_cast<uint8_t>(std::min(sum, 255.0F));
}

}  // namespace

Image resize(const Image& image, Size size) {
  const std::vector<Taps> rows = taps_for(image.height(), size.height);
  const std::vector<Taps> columns = taps_for(image.width(), size.width);
  std::vector<float> blend(image.width() * Image::kChannels);
  Image result(size);
  uint8_t* target = result.at(0, 0);
  for (const Taps& row : rows) {
    blend_rows(image, row, blend);
    for (const Taps& column : columns) {
      for (int64_t c = 0; c < Image::kChannels; ++c) *target++ = blend_columns(&blend[c], column);
    }
  }
  return result;
}

}  // namespace tercel::vision
