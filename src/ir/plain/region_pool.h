#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "scratch.h"

namespace tercel::plain {

struct Regions {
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
};

struct Images {
  int64_t count;
  int64_t height;
  int64_t width;
  int64_t channels;
};

namespace regions {

using enum Regions::Kind;

// Bounds the work for one bin.
inline constexpr float kMaxCoordinate = 1 << 24;

struct Tap {
  int64_t index;
  double weight;
};

// Samples of the pixels' own number are at least half a pixel apart, and have two taps each.
inline int64_t max_taps(const Regions& op, int64_t size) { return 2 * std::max(op.samples, 2 * size + 8); }

// One side of a bin.
struct Side {
  std::span<const Tap> taps;
  double samples = 0;
  bool leaves_image = false;
};

// One axis of a box, in the precision that decides which pixels its bins have.
template <class T>
class BoxAxis {
 public:
  BoxAxis(const Regions& op, T first, T last, int64_t bins, int64_t size) : op_(op), size_(size) {
    first *= op.scale;
    last *= op.scale;
    const bool is_rounded = op.kind == kMaxOfPixels;
    const T shift = op.half_pixel ? 0.5 : 0;
    start_ = is_rounded ? std::round(first) : first - shift;
    const T length = (is_rounded ? std::round(last) + 1 : last - shift) - start_;
    step_ = (op.half_pixel ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
  }

  Side side(int64_t bin, std::span<Tap> room) const {
    return op_.kind == kMaxOfPixels ? pixels(static_cast<T>(bin), room) : samples(static_cast<T>(bin), room);
  }

 private:
  Side pixels(T bin, std::span<Tap> room) const {
    const int64_t first = std::max<int64_t>(static_cast<int64_t>(start_ + std::floor(bin * step_)), 0);
    const int64_t end = std::min(static_cast<int64_t>(start_ + std::ceil((bin + 1) * step_)), size_);
    size_t count = 0;
    for (int64_t index = first; index < end; ++index) room[count++] = {index, 1};
    return {room.first(count)};
  }

  Side samples(T bin, std::span<Tap> room) const {
    const int64_t total = op_.samples > 0 ? op_.samples : static_cast<int64_t>(std::ceil(step_));
    Side side{.samples = static_cast<double>(total)};
    size_t count = 0;
    for (int64_t i = 0; i < total && size_ > 0 && count < room.size(); ++i) {
      const T x = start_ + bin * step_ + (static_cast<T>(i) + T{0.5}) * step_ / static_cast<T>(total);
      if (x < -1 || x > static_cast<T>(size_)) {
        side.leaves_image = true;
        continue;
      }
      const double inside = std::clamp<double>(x, 0, static_cast<double>(size_ - 1));
      const auto low = static_cast<int64_t>(inside);
      const double weight = inside - static_cast<double>(low);
      room[count++] = {low, 1 - weight};
      room[count++] = {std::min(low + 1, size_ - 1), weight};
    }
    side.taps = room.first(count);
    return side;
  }

  const Regions& op_;
  int64_t size_;
  T start_;
  T step_;
};

// `image` points at one channel, and `shape` is that of all images.
template <class T>
T pool_bin(Regions::Kind kind, const T* image, const Images& shape, const Side& rows, const Side& columns) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  double sum = 0;
  double greatest = rows.leaves_image || columns.leaves_image ? 0 : -std::numeric_limits<double>::infinity();
  const size_t step = kind == kMaxOfSamples ? 2 : 1;  // A sample has two taps along each side.
  for (size_t i = 0; i < rows.taps.size(); i += step) {
    for (size_t j = 0; j < columns.taps.size(); j += step) {
      double term = 0;
      for (const Tap& row : rows.taps.subspan(i, step)) {
        for (const Tap& column : columns.taps.subspan(j, step)) {
          term += row.weight * column.weight * image[(row.index * shape.width + column.index) * shape.channels];
        }
      }
      sum += term;
      greatest = std::max(greatest, term);
    }
  }
  return static_cast<T>(kind == kMeanOfSamples ? sum / (rows.samples * columns.samples) : greatest);
}

}  // namespace regions

inline int64_t region_scratch_bytes(const Regions& op, const Images& shape) {
  return Scratch::bytes<regions::Tap>(regions::max_taps(op, shape.height) + regions::max_taps(op, shape.width));
}

template <class T, class Index, class Complain>
const char* pool_regions(const Regions& op, std::span<const T> x, const Images& shape, std::span<const T> boxes,
                         std::span<const Index> image_indices, std::span<T> result, Scratch scratch,
                         const Complain& complain) {
  const auto row_taps = scratch.take<regions::Tap>(regions::max_taps(op, shape.height));
  const auto column_taps = scratch.take<regions::Tap>(regions::max_taps(op, shape.width));
  auto next = result.begin();
  for (size_t i = 0; i < image_indices.size(); ++i) {
    const auto index = static_cast<int64_t>(image_indices[i]);
    if (index < 0 || index >= shape.count) {
      return complain("the image index ", index, " is out of range for a batch of ", shape.count);
    }
    const auto box = boxes.subspan(4 * i, 4);
    for (const int axis : {1, 0}) {
      const T first = box[axis] * op.scale;
      const T last = box[axis + 2] * op.scale;
      if (!(std::abs(first) <= regions::kMaxCoordinate && std::abs(last) <= regions::kMaxCoordinate)) {
        return complain("a box from ", first, " to ", last, " is out of range");
      }
    }
    const size_t image = index * shape.height * shape.width * shape.channels;
    const regions::BoxAxis<T> vertical(op, box[1], box[3], op.rows, shape.height);
    const regions::BoxAxis<T> horizontal(op, box[0], box[2], op.columns, shape.width);
    for (int64_t row = 0; row < op.rows; ++row) {
      const regions::Side rows = vertical.side(row, row_taps);
      for (int64_t column = 0; column < op.columns; ++column) {
        const regions::Side columns = horizontal.side(column, column_taps);
        for (int64_t channel = 0; channel < shape.channels; ++channel) {
          *next++ = x.empty() ? 0 : regions::pool_bin(op.kind, &x[image + channel], shape, rows, columns);
        }
      }
    }
  }
  return nullptr;
}

}  // namespace tercel::plain
