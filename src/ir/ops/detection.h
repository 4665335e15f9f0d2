#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// The tail of a single-shot detector: places a box at each anchor, and keeps the best that don't overlap.
//
// (offsets [1, anchors, 4 or more], scores [1, anchors, classes or 1 + classes], anchors [anchors, 4])
//   -> boxes [1, slots, 4], classes [1, slots], scores [1, slots], count [1], all float32
//
// Offsets and anchors are (y, x, height, width) about the centre, and boxes are (top, left, bottom, right). An extra
// first score is the background's, and is ignored. Results come by falling score, and equal scores keep the anchors'
// order. There are max_detections * classes_per_box slots, and unused ones are zero.
struct DetectBoxes {
  enum Result : uint8_t { kBoxes, kClasses, kScores, kCount };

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

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
