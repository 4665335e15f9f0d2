#pragma once

#include "unit/kernels/trial.h"

namespace tercel::test {

// Sometimes an input, which has to be packed in every run.
inline ir::ValueId weights(Trial& t, const Tensor& tensor) {
  return t.random.between(0, 4) == 0 ? t.input(tensor) : t.b.constant(tensor);
}
inline ir::ValueId weights(Trial& t, const Shape& shape, DType dtype = DType::kFloat32) {
  return weights(t, t.random.tensor(dtype, shape));
}

// One or two spatial axes, with at most `largest` pixels beyond what the window needs.
struct RandomWindow {
  ir::Window window;
  Shape input;
  Shape taps;

  RandomWindow(Random& random, int64_t largest) {
    window.padding =
        random.pick({ir::Padding::kExplicit, ir::Padding::kExplicit, ir::Padding::kSameUpper, ir::Padding::kSameLower});
    const bool is_pointwise = random.between(0, 3) == 0;
    for (int64_t axis = random.pick({1, 2, 2, 2}); axis > 0; --axis) {
      taps.push_back(is_pointwise ? 1 : random.pick({1, 2, 3, 3, 3, 5, 5, 7}));
      window.strides.push_back(random.pick({1, 1, 1, 2, 2, 3}));
      window.dilations.push_back(random.pick({1, 1, 1, 1, 2, 3}));
      window.pads_before.push_back(random.pick({0, 0, 0, 1, 2, 9}));
      window.pads_after.push_back(random.pick({0, 0, 0, 1, 2, 9}));
      const int64_t extent = (taps.back() - 1) * window.dilations.back() + 1;
      const int64_t least = std::max<int64_t>(extent - window.pads_before.back() - window.pads_after.back(), 1);
      input.push_back(random.between(0, 5) == 0 ? least : random.between(least, least + largest));
    }
  }

  // For a transposed convolution, whose padding is cut off its result.
  void leave_some_result() {
    for (int axis = 0; axis < taps.rank(); ++axis) {
      const int64_t full = (input[axis] - 1) * window.strides[axis] + (taps[axis] - 1) * window.dilations[axis] + 1;
      if (window.pads_before[axis] + window.pads_after[axis] >= full)
        window.pads_before[axis] = window.pads_after[axis] = 0;
    }
  }
};

inline Shape around(int64_t first, const Shape& middle, int64_t last) {
  Shape shape{first};
  for (const int64_t size : middle) shape.push_back(size);
  shape.push_back(last);
  return shape;
}

}  // namespace tercel::test
