#include "ir/ops/suppression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <queue>

#include "base/check.h"
#include "base/process.h"

namespace tercel::ir {
namespace {

using enum NonMaxSuppression::Operand;

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static Box from(const float* c, bool centred) {
    if (centred) return {{c[0] - c[2] / 2, c[1] - c[3] / 2}, {c[0] + c[2] / 2, c[1] + c[3] / 2}};
    return {{std::min(c[0], c[2]), std::min(c[1], c[3])}, {std::max(c[0], c[2]), std::max(c[1], c[3])}};
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float overlap(const Box& other) const {
    if (area() <= 0 || other.area() <= 0) return 0;
    float shared = 1;
    for (const int axis : {0, 1}) {
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared / (area() + other.area() - shared);
  }
};

struct Candidate {
  float score;
  int64_t box;
  size_t rivals_met = 0;  // How many of the kept boxes the score already accounts for.

  // Whether this one comes up later.
  bool operator<(const Candidate& other) const { return score != other.score ? score < other.score : box > other.box; }
};

struct Limits {
  int64_t count;
  float overlap;
  std::optional<float> score;
  float sigma;
  bool drops_at_limit;

  bool admits(float value) const { return score ? value > *score : !std::isnan(value); }
};

std::vector<Candidate> suppress(std::span<const Box> boxes, std::span<const float> scores, const Limits& limits) {
  std::priority_queue<Candidate> queue;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (limits.admits(scores[i])) queue.push({scores[i], i});
  }
  std::vector<Candidate> kept;
  // Brings the score up to date, and tells whether the candidate is still in the running.
  const auto survives = [&](Candidate& candidate) {
    for (size_t i = kept.size(); i > candidate.rivals_met; --i) {
      const float overlap = boxes[candidate.box].overlap(boxes[kept[i - 1].box]);
      if (limits.drops_at_limit ? overlap >= limits.overlap : overlap > limits.overlap) return false;
      if (limits.sigma > 0) candidate.score *= std::exp(-0.5F / limits.sigma * overlap * overlap);
    }
    candidate.rivals_met = kept.size();
    return limits.admits(candidate.score);
  };
  while (std::ssize(kept) < limits.count && !queue.empty()) {
    Interrupter::poll();
    Candidate candidate = queue.top();
    queue.pop();
    const float score = candidate.score;
    if (!survives(candidate)) continue;
    if (candidate.score == score) {
      kept.push_back(candidate);
    } else {
      queue.push(candidate);
    }
  }
  return kept;
}

void check_shapes(const Dims& boxes, const Dims& scores) {
  require(boxes.size() == 3 && scores.size() == 3 && boxes[0].may_be(scores[0]) && boxes[1].may_be(scores[2]) &&
              boxes[2].may_be(4),
          "expected boxes [images, n, 4] and scores [images, classes, n], got ", boxes, " and ", scores);
}

template <class T>
std::optional<T> number(std::span<const Tensor> operands, size_t index) {
  if (index >= operands.size() || !operands[index]) return std::nullopt;
  require(operands[index].size() == 1, "expected one number, got ", type_of(operands[index]));
  return to_vector<T>(operands[index])[0];
}

}  // namespace

std::string NonMaxSuppression::describe() const {
  return text("non_max_suppression", centred ? " centred" : "", drops_at_limit ? " drops_at_limit" : "");
}

std::vector<TensorType> NonMaxSuppression::infer(const Operands& in) const {
  in.expect_at_most(kSigma + 1);
  check_shapes(in[kBoxes].dims(), in[kScores].dims());
  require(is_integer(in[kMaxPerClass].dtype()), "expected an integer count, got ", in[kMaxPerClass].dtype());
  for (const size_t index : {kBoxes, kScores, kMaxOverlap, kMinScore, kSigma}) {
    if (index >= kMinScore && !in.has(index)) continue;
    require(is_float(in[index].dtype()), "expected floats, got ", in[index].type);
  }
  return {{DType::kInt64, {Dim::unknown(), 3}}, {DType::kFloat32, {Dim::unknown()}}};
}

std::vector<Tensor> NonMaxSuppression::run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
  check_shapes(type_of(operands[kBoxes]).dims, type_of(operands[kScores]).dims);
  const Limits limits{number<int64_t>(operands, kMaxPerClass).value_or(0),
                      number<float>(operands, kMaxOverlap).value_or(0), number<float>(operands, kMinScore),
                      number<float>(operands, kSigma).value_or(0), drops_at_limit};
  if (!(limits.overlap >= 0 && limits.overlap <= 1)) {  // NOLINT(readability-simplify-boolean-expr): true for NaN
    fail(ErrorKind::kInvalidInput, "expected an overlap threshold in [0, 1], got ", limits.overlap);
  }
  if (limits.sigma < 0) fail(ErrorKind::kInvalidInput, "the sigma ", limits.sigma, " is negative");

  const auto coordinates = to_vector<float>(operands[kBoxes]);
  const auto scores = to_vector<float>(operands[kScores]);
  std::vector<Box> boxes;
  for (size_t i = 0; i < coordinates.size(); i += 4) boxes.push_back(Box::from(&coordinates[i], centred));
  const int64_t classes = operands[kScores].shape()[1];
  const int64_t n = operands[kScores].shape()[2];
  std::vector<int64_t> kept;
  std::vector<float> kept_scores;
  for (int64_t row = 0; row * n < std::ssize(scores); ++row) {
    const int64_t image = row / classes;
    for (const Candidate& candidate :
         suppress(std::span(boxes).subspan(image * n, n), std::span(scores).subspan(row * n, n), limits)) {
      kept.insert(kept.end(), {image, row % classes, candidate.box});
      kept_scores.push_back(candidate.score);
    }
  }
  const int64_t count = std::ssize(kept_scores);
  return {Tensor::of<int64_t>({count, 3}, kept), Tensor::of<float>({count}, kept_scores)};
}

}  // namespace tercel::ir
