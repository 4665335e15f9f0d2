#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// For each image and class, keeps the boxes with the best scores that don't overlap one kept before.
//
// (boxes [images, n, 4], scores [images, classes, n], max_per_class, max_overlap, min_score?, sigma?)
//   -> int64 [kept, 3] of (image, class, box), float32 [kept] of their scores
//
// The last four operands have one element each. A box is two opposite corners (y1, x1, y2, x2). Overlap is intersection
// over union, and its limit is in [0, 1]. A score must be above `min_score`. With a positive sigma, each kept box also
// scales the others' scores by exp(-overlap^2 / (2 sigma)) ("soft" suppression). Results come by image, then class,
// then falling score, and equal scores keep the boxes' order.
struct NonMaxSuppression {
  enum Operand : uint8_t { kBoxes, kScores, kMaxPerClass, kMaxOverlap, kMinScore, kSigma };
  enum Result : uint8_t { kKept, kKeptScores };

  bool centred = false;         // Whether a box is its centre and then its size instead.
  bool drops_at_limit = false;  // Whether an overlap of exactly `max_overlap` is too much.

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
};

}  // namespace tercel::ir
