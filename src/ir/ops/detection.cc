// This kernel is also the one that runs. Only the search for each anchor's best score touches all the data; the rest
// is done for the few candidates that come up before the results are full.
#include "ir/ops/detection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/check.h"

namespace tercel::ir {
namespace {

constexpr int kCoordinates = 4;
constexpr int32_t kMaxIndex = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxSlots = 1 << 20;  // Real models have hundreds.
constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool is_byte(DType dtype) { return dtype == DType::kUInt8 || dtype == DType::kInt8; }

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
  Rows(Call& call, size_t index, DetectBoxes::Encoding encoding)
      : width_(call.input(index).shape.back()), scale_(encoding.scale), zero_(encoding.zero) {
    const View& view = call.input(index);
    if (!is_byte(view.dtype())) {
      floats_ = call.read<float>(index).data();
      return;
    }
    bytes_ = static_cast<const uint8_t*>(view.data);
    // With its top bit flipped, an int8 is a uint8 that is 128 more.
    flip_ = view.dtype() == DType::kInt8 ? 0x80 : 0;
    zero_ += flip_;
  }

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

float overlap(const Box& a, const Box& b) {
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

class Search {
 public:
  Search(const DetectBoxes& op, Call& call)
      : op_(op),
        within_classes_(op.suppression == DetectBoxes::Suppression::kWithinClasses),
        offsets_(call, 0, op.offsets),
        scores_(call, 1, op.scores),
        anchors_(call, 2, op.anchors),
        anchor_count_(call.input(2).shape[0]),
        first_score_(scores_.width() - op.classes),
        heap_(call.temporary<Candidate>(within_classes_ ? anchor_count_ * op.classes : anchor_count_)),
        kept_(call.temporary<Kept>(op.max_detections)),
        class_order_(call.temporary<int32_t>(op.classes)) {}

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

  void write_results(Call& call) {
    const auto boxes = call.write<float>(DetectBoxes::kBoxes);
    const auto classes = call.write<float>(DetectBoxes::kClasses);
    const auto scores = call.write<float>(DetectBoxes::kScores);
    for (const auto result : {boxes, classes, scores}) std::ranges::fill(result, 0.0F);
    for (int64_t i = 0; i < count_; ++i) {
      const auto& [candidate, box] = kept_[i];
      int64_t slot = i * op_.slots_per_detection();
      for (const int32_t class_index : classes_of(candidate)) {
        std::memcpy(&boxes[slot * kCoordinates], &box, sizeof(box));
        classes[slot] = static_cast<float>(class_index);
        scores[slot++] = score(candidate.anchor, class_index);
      }
    }
    call.write<float>(DetectBoxes::kCount)[0] = static_cast<float>(count_);
  }

 private:
  struct Kept {
    Candidate candidate;
    Box box;
  };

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

  const DetectBoxes& op_;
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

void check_operand(const Value& operand, std::string_view what, int rank, DetectBoxes::Encoding encoding) {
  if (!is_float(operand.dtype()) && !is_byte(operand.dtype())) unsupported(what, " of type ", operand.dtype());
  require(operand.rank() == rank, "expected ", rank, " dimensions in the ", what, ", got the shape ", operand.dims());
  require(encoding.scale > 0 && std::isfinite(encoding.scale), "the ", what, " have the scale ", encoding.scale);
}

void check_attributes(const DetectBoxes& op) {
  const auto expect_positive = [](int32_t count, std::string_view what) {
    require(count > 0, "expected a positive number of ", what, ", got ", count);
  };
  expect_positive(op.classes, "classes");
  expect_positive(op.max_detections, "detections");
  expect_positive(op.classes_per_box, "classes per detection");
  if (op.suppression == DetectBoxes::Suppression::kWithinClasses) {
    expect_positive(op.max_per_class, "detections per class");
  }
  require(op.max_overlap > 0 && op.max_overlap <= 1, "expected an overlap threshold in (0, 1], got ", op.max_overlap);
  require(!std::isnan(op.min_score), "the score threshold is NaN");
  for (const float scale : {op.y_scale, op.x_scale, op.height_scale, op.width_scale}) {
    require(scale != 0 && std::isfinite(scale), "the box offsets can't be divided by ", scale);
  }
}

void check_shapes(const Dims& offsets, const Dims& scores, const Dims& anchors, int64_t classes) {
  if (!offsets[0].may_be(1) || !scores[0].may_be(1)) unsupported("a batch of several images");
  require(offsets[1].may_be(anchors[0]) && scores[1].may_be(anchors[0]), "the box offsets ", offsets, ", scores ",
          scores, " and anchors ", anchors, " differ in their number of boxes");
  require((!offsets[2].is_number() || offsets[2].number() >= kCoordinates) && anchors[1].may_be(kCoordinates),
          "expected four coordinates a box, got the offsets ", offsets, " and anchors ", anchors);
  require(scores[2].may_be(classes) || scores[2].may_be(classes + 1), "expected scores for ", classes,
          " classes, with or without the background, got the shape ", scores);
  if (anchors[0].is_number() && anchors[0].number() > kMaxIndex) {
    fail(ErrorKind::kLimitExceeded, "there are more than ", kMaxIndex, " anchors");
  }
}

}  // namespace

std::string DetectBoxes::describe() const {
  return text("detect_boxes classes=", classes, " max=", max_detections,
              suppression == Suppression::kWithinClasses ? text(" per_class=", max_per_class) : "",
              classes_per_box == 1 ? "" : text(" classes_per_box=", classes_per_box), " min_score=", min_score,
              " max_overlap=", max_overlap);
}

std::vector<TensorType> DetectBoxes::infer(const Operands& in) const {
  in.expect_at_most(3);
  check_attributes(*this);
  check_operand(in[0], "box offsets", 3, offsets);
  check_operand(in[1], "scores", 3, scores);
  check_operand(in[2], "anchors", 2, anchors);
  check_shapes(in[0].dims(), in[1].dims(), in[2].dims(), classes);
  const int64_t slots = int64_t{max_detections} * classes_per_box;
  if (slots > kMaxSlots) fail(ErrorKind::kLimitExceeded, slots, " detections are over the limit of ", kMaxSlots);
  const TensorType list{DType::kFloat32, {1, slots}};
  return {list.with_dims({1, slots, kCoordinates}), list, list, list.with_dims({1})};
}

void DetectBoxes::evaluate(Call& call) const {
  Search search(*this, call);
  search.run();
  search.write_results(call);
}

}  // namespace tercel::ir
