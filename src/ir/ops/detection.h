#pragma once

#include <vector>

#include "ir/op.h"
#include "ir/plain/detection.h"

namespace tercel::ir {

// The tail of a single-shot detector: places a box at each anchor, and keeps the best that don't overlap.
//
// (offsets [1, anchors, 4 or more], scores [1, anchors, classes or 1 + classes], anchors [anchors, 4])
//   -> boxes [1, slots, 4], classes [1, slots], scores [1, slots], count [1], all float32
//
// Offsets and anchors are (y, x, height, width) about the centre, and boxes are (top, left, bottom, right). An extra
// first score is the background's, and is ignored. Results come by falling score, and equal scores keep the anchors'
// order. There are max_detections * classes_per_box slots, and unused ones are zero.
struct DetectBoxes : plain::Detection {
  enum Result : uint8_t { kBoxes, kClasses, kScores, kCount };

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
