// The tail of a single-shot detector. Only the search for each anchor's best score touches all the data; the rest is
// done for the few candidates that come up before the results are full.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "scratch.h"

namespace tercel::plain {

struct Detection {
  static constexpr int kCoordinates = 4;

  enum class Suppression : uint8_t {
    // A box competes with all others by its best score. Each one kept counts once, and fills `classes_per_box` slots
    // with its best classes, the lower of two equals first.
    kAcrossClasses,
    // A box competes once for each class, which keeps at most `max_per_class`. Each one kept fills one slot. Of two
    // equal scores, that of the lower class comes first.
    kWithinClasses,
  };

  // What the elements of an operand stand for, if they are 8-bit integers and not floats.
  struct Encoding {
    float scale = 1;
    int32_t zero = 0;
  };

  int32_t classes = 1;
  int32_t max_detections = 1;
  int32_t classes_per_box = 1;
  int32_t max_per_class = 1;
  Suppression suppression = Suppression::kAcrossClasses;
  float min_score = 0;
  float max_overlap = 1;  // Intersection over union.
  // Offsets are divided by these.
  float y_scale = 1;
  float x_scale = 1;
  float height_scale = 1;
  float width_scale = 1;
  Encoding offsets;
  Encoding scores;
  Encoding anchors;

  int32_t slots_per_detection() const { return suppression == Suppression::kAcrossClasses ? classes_per_box : 1; }
};

namespace detection {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The greatest of `least` and the elements, each taken through `key`, which works on one element or on a vector.
template <class T, class Key>
T greatest(const T* x, int64_t count, T least, const Key& key) {
  using Vector [[gnu::vector_size(16)]] = T;
  using Halves [[gnu::vector_size(16)]] = uint64_t;
  constexpr int64_t kLanes = 16 / sizeof(T);
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };  // Passes over a NaN in `a`.
  if (count < kLanes) {
    for (int64_t i = 0; i < count; ++i) least = larger(static_cast<T>(key(x[i])), least);
    return least;
  }
  const auto load = [&](int64_t i) {
    Vector lanes;
    std::memcpy(&lanes, x + i, sizeof(lanes));
    return key(lanes);
  };
  Vector best = larger(load(count - kLanes), Vector{} + least);
  for (int64_t i = 0; i < count - kLanes; i += kLanes) best = larger(load(i), best);
  const auto halves = reinterpret_cast<Halves>(best);
  best = larger(best, reinterpret_cast<Vector>(Halves{halves[1], halves[0]}));
#pragma GCC unroll 3
  for (size_t bits = 32; bits >= 8 * sizeof(T); bits /= 2) {
    best = larger(best, reinterpret_cast<Vector>(reinterpret_cast<Halves>(best) >> bits));
  }
  return best[0];
}

// An operand as rows of real numbers. Quantized elements are converted only as they are read.
class Rows {
 public:
  template <class T>
  Rows(std::span<const T> elements, int64_t width, Detection::Encoding encoding)
      : size_(std::ssize(elements)), width_(width), scale_(encoding.scale), zero_(encoding.zero) {
    if constexpr (std::is_same_v<T, float>) {
      floats_ = elements.data();
    } else {
      static_assert(sizeof(T) == 1);
      bytes_ = reinterpret_cast<const uint8_t*>(elements.data());
      // With its top bit flipped, an int8 is a uint8 that is 128 more.
      flip_ = std::is_signed_v<T> ? 0x80 : 0;
      zero_ += flip_;
    }
  }

  int64_t count() const { return size_ / width_; }
  int64_t width() const { return width_; }

  float at(int64_t row, int64_t column) const {
    const int64_t i = row * width_ + column;
    return bytes_ != nullptr ? real(bytes_[i] ^ flip_) : floats_[i];
  }

  float greatest_from(int64_t row, int64_t column) const {
    const int64_t i = row * width_ + column;
    if (bytes_ == nullptr) return greatest(floats_ + i, width_ - column, -kInfinity, [](auto x) { return x; });
    return real(greatest(bytes_ + i, width_ - column, uint8_t{0}, [flip = flip_](auto x) { return x ^ flip; }));
  }

 private:
  float real(int byte) const { return static_cast<float>(byte - zero_) * scale_; }

  const float* floats_ = nullptr;
  const uint8_t* bytes_ = nullptr;
  int64_t size_;
  int64_t width_;
  float scale_;
  int64_t zero_;
  uint8_t flip_ = 0;
};

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

inline float overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Candidate {
  // Stands for all of an anchor's classes, and comes up before any of them would.
  static constexpr int32_t kAllClasses = -1;

  float score;
  int32_t class_index;
  int32_t anchor;

  // Whether this one comes up later.
  bool operator<(const Candidate& other) const {
    if (score != other.score) return score < other.score;
    return class_index != other.class_index ? class_index > other.class_index : anchor > other.anchor;
  }
};

struct Results {
  std::span<float> boxes;
  std::span<float> classes;
  std::span<float> scores;
  std::span<float> count;
};

class Search {
 public:
  static int64_t scratch_bytes(const Detection& op, int64_t anchors) {
    return Scratch::bytes<Candidate>(most_candidates(op, anchors)) + Scratch::bytes<Kept>(op.max_detections) +
           Scratch::bytes<int32_t>(op.classes);
  }

  Search(const Detection& op, const Rows& offsets, const Rows& scores, const Rows& anchors, Scratch scratch)
      : op_(op),
        within_classes_(op.suppression == Detection::Suppression::kWithinClasses),
        offsets_(offsets),
        scores_(scores),
        anchors_(anchors),
        anchor_count_(anchors.count()),
        first_score_(scores_.width() - op.classes),
        heap_(scratch.take<Candidate>(most_candidates(op, anchor_count_))),
        kept_(scratch.take<Kept>(op.max_detections)),
        class_order_(scratch.take<int32_t>(op.classes)) {}

  // Goes through the candidates by falling score.
  void run() {
    for (int32_t anchor = 0; anchor < anchor_count_; ++anchor) {
      const float best = scores_.greatest_from(anchor, first_score_);
      if (best >= op_.min_score) heap_[waiting_++] = {best, Candidate::kAllClasses, anchor};
    }
    std::make_heap(heap_.begin(), heap_.begin() + waiting_);
    while (waiting_ > 0 && count_ < op_.max_detections) {
      std::pop_heap(heap_.begin(), heap_.begin() + waiting_);
      const Candidate next = heap_[--waiting_];
      if (within_classes_ && next.class_index == Candidate::kAllClasses) {
        add_classes_of(next.anchor);
      } else {
        consider(next);
      }
    }
  }

  void write(const Results& results) {
    const auto& [boxes, classes, scores, count] = results;
    for (const auto result : {boxes, classes, scores}) std::ranges::fill(result, 0.0F);
    for (int64_t i = 0; i < count_; ++i) {
      const auto& [candidate, box] = kept_[i];
      int64_t slot = i * op_.slots_per_detection();
      for (const int32_t class_index : classes_of(candidate)) {
        std::memcpy(&boxes[slot * Detection::kCoordinates], &box, sizeof(box));
        classes[slot] = static_cast<float>(class_index);
        scores[slot++] = score(candidate.anchor, class_index);
      }
    }
    count[0] = static_cast<float>(count_);
  }

 private:
  struct Kept {
    Candidate candidate;
    Box box;
  };

  static int64_t most_candidates(const Detection& op, int64_t anchors) {
    return op.suppression == Detection::Suppression::kWithinClasses ? anchors * op.classes : anchors;
  }

  float score(int32_t anchor, int32_t class_index) const { return scores_.at(anchor, first_score_ + class_index); }

  void add_classes_of(int32_t anchor) {
    for (int32_t class_index = 0; class_index < op_.classes; ++class_index) {
      if (const float value = score(anchor, class_index); value >= op_.min_score) {
        heap_[waiting_++] = {value, class_index, anchor};
        std::push_heap(heap_.begin(), heap_.begin() + waiting_);
      }
    }
  }

  void consider(const Candidate& candidate) {
    const Box box = box_at(candidate.anchor);
    int32_t rivals = 0;
    for (const Kept& kept : kept_.first(count_)) {
      if (kept.candidate.class_index != candidate.class_index) continue;
      if (overlap(kept.box, box) > op_.max_overlap) return;
      ++rivals;
    }
    if (!within_classes_ || rivals < op_.max_per_class) kept_[count_++] = {candidate, box};
  }

  Box box_at(int32_t anchor) const {
    // The centre and half the size are each computed in double, and rounded once.
    const auto extent = [&](int axis, double centre_scale, double size_scale) {
      const double size = anchors_.at(anchor, axis + 2);
      const auto centre =
          static_cast<float>(offsets_.at(anchor, axis) / centre_scale * size + anchors_.at(anchor, axis));
      const auto half = static_cast<float>(0.5 * std::exp(offsets_.at(anchor, axis + 2) / size_scale) * size);
      return std::pair(centre - half, centre + half);
    };
    const auto [top, bottom] = extent(0, op_.y_scale, op_.height_scale);
    const auto [left, right] = extent(1, op_.x_scale, op_.width_scale);
    return {top, left, bottom, right};
  }

  std::span<const int32_t> classes_of(const Candidate& candidate) {
    if (within_classes_) return {&candidate.class_index, 1};
    const auto rank = [&](int32_t class_index) {
      const float value = score(candidate.anchor, class_index);
      return std::pair(std::isnan(value) ? kInfinity : -value, class_index);
    };
    const auto best = class_order_.first(std::min(op_.classes_per_box, op_.classes));
    std::iota(class_order_.begin(), class_order_.end(), 0);
    std::ranges::partial_sort(class_order_, class_order_.begin() + std::ssize(best), {}, rank);
    return best;
  }

  const Detection& op_;
  bool within_classes_;
  Rows offsets_;
  Rows scores_;
  Rows anchors_;
  int64_t anchor_count_;
  int64_t first_score_;
  std::span<Candidate> heap_;
  int64_t waiting_ = 0;
  std::span<Kept> kept_;
  int64_t count_ = 0;
  std::span<int32_t> class_order_;
};

}  // namespace detection

using detection::Rows;

inline int64_t detection_scratch_bytes(const Detection& op, int64_t anchors) {
  return detection::Search::scratch_bytes(op, anchors);
}

inline void detect_boxes(const Detection& op, const Rows& offsets, const Rows& scores, const Rows& anchors,
                         const detection::Results& results, Scratch scratch) {
  detection::Search search(op, offsets, scores, anchors, scratch);
  search.run();
  search.write(results);
}

}  // namespace tercel::plain
