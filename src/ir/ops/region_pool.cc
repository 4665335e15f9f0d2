#include "ir/ops/region_pool.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/check.h"

namespace tercel::ir {
namespace {

using enum RegionPool::Kind;

// Both bound the work for one bin.
constexpr int64_t kMaxSamples = 1 << 10;
constexpr float kMaxCoordinate = 1 << 24;

struct Tap {
  int64_t index;
  double weight;
};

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
  BoxAxis(const RegionPool& op, T first, T last, int64_t bins, int64_t size) : op_(op), size_(size) {
    first *= op.scale;
    last *= op.scale;
    if (!(std::abs(first) <= kMaxCoordinate && std::abs(last) <= kMaxCoordinate)) {
      fail(ErrorKind::kInvalidInput, "a box from ", first, " to ", last, " is out of range");
    }
    const bool is_rounded = op.kind == kMaxOfPixels;
    const T shift = op.half_pixel ? 0.5 : 0;
    start_ = is_rounded ? std::round(first) : first - shift;
    const T length = (is_rounded ? std::round(last) + 1 : last - shift) - start_;
    step_ = (op.half_pixel ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
  }

  // Samples of the pixels' own number are at least half a pixel apart, and have two taps each.
  static int64_t max_taps(const RegionPool& op, int64_t size) { return 2 * std::max(op.samples, 2 * size + 8); }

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

  const RegionPool& op_;
  int64_t size_;
  T start_;
  T step_;
};

// `image` points at one channel, and `shape` is that of all images.
template <class T>
T pool_bin(RegionPool::Kind kind, const T* image, const Shape& shape, const Side& rows, const Side& columns) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  double sum = 0;
  double greatest = rows.leaves_image || columns.leaves_image ? 0 : -std::numeric_limits<double>::infinity();
  const size_t step = kind == kMaxOfSamples ? 2 : 1;  // A sample has two taps along each side.
  for (size_t i = 0; i < rows.taps.size(); i += step) {
    for (size_t j = 0; j < columns.taps.size(); j += step) {
      double term = 0;
      for (const Tap& row : rows.taps.subspan(i, step)) {
        for (const Tap& column : columns.taps.subspan(j, step)) {
          term += row.weight * column.weight * image[(row.index * shape[2] + column.index) * shape[3]];
        }
      }
      sum += term;
      greatest = std::max(greatest, term);
    }
  }
  return static_cast<T>(kind == kMeanOfSamples ? sum / (rows.samples * columns.samples) : greatest);
}

template <class T>
void pool_regions(const RegionPool& op, Call& call) {
  const Shape& shape = call.input(0).shape;
  const auto x = call.read<T>(0);
  const T* box = call.read<T>(1).data();
  const auto row_taps = call.temporary<Tap>(BoxAxis<T>::max_taps(op, shape[1]));
  const auto column_taps = call.temporary<Tap>(BoxAxis<T>::max_taps(op, shape[2]));
  T* result = call.write<T>().data();
  for (const int64_t index : call.read<int64_t>(2)) {
    if (index < 0 || index >= shape[0]) {
      fail(ErrorKind::kInvalidInput, "the image index ", index, " is out of range for a batch of ", shape[0]);
    }
    const size_t image = index * shape[1] * shape[2] * shape[3];
    const BoxAxis<T> vertical(op, box[1], box[3], op.rows, shape[1]);
    const BoxAxis<T> horizontal(op, box[0], box[2], op.columns, shape[2]);
    box += 4;
    for (int64_t row = 0; row < op.rows; ++row) {
      const Side rows = vertical.side(row, row_taps);
      for (int64_t column = 0; column < op.columns; ++column) {
        const Side columns = horizontal.side(column, column_taps);
        for (int64_t channel = 0; channel < shape[3]; ++channel) {
          *result++ = x.empty() ? 0 : pool_bin(op.kind, &x[image + channel], shape, rows, columns);
        }
      }
    }
  }
}

}  // namespace

std::string RegionPool::describe() const {
  constexpr std::array kKinds = {"mean_of_samples", "max_of_samples", "max_of_terms", "max_of_pixels"};
  return text("region_pool ", kKinds[static_cast<int>(kind)], " ", rows, "x", columns, " scale=", scale,
              " samples=", samples, half_pixel ? " half_pixel" : "");
}

TensorType RegionPool::infer(const Operands& in) const {
  in.expect_at_most(3);
  in.expect_same_dtype(0, 2);
  require(in[0].rank() == 4 && is_float(in[0].dtype()), "expected float images, got ", in[0].type);
  require(in[1].rank() == 2 && in[1].dims()[1].may_be(4), "expected boxes of four coordinates, got ", in[1].type);
  require(in[2].rank() == 1 && is_integer(in[2].dtype()) && in[2].dims()[0].may_be(in[1].dims()[0]),
          "expected an image index for each of ", in[1].dims()[0], " boxes, got ", in[2].type);
  require(rows >= 1 && columns >= 1, "can't pool to ", rows, " by ", columns, " bins");
  require(samples >= 0 && samples <= kMaxSamples, "can't take ", samples, " samples along a bin");
  return in[0].type.with_dims({better_known(in[1].dims()[0], in[2].dims()[0]), rows, columns, in[0].dims()[3]});
}

void RegionPool::evaluate(Call& call) const {
  if (call.output().dtype() == DType::kFloat64) return pool_regions<double>(*this, call);
  pool_regions<float>(*this, call);
}

}  // namespace tercel::ir
