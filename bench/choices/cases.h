#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace tercel::bench {

// A convolution with "same" padding. On an image that is one pixel wide, one with one tap is a matrix product.
struct Layer {
  int64_t taps = 1;
  int64_t channels = 0;  // Of the result. 0 for a depthwise one.
  int64_t stride = 1;
};

// An image and the layers that it passes.
struct Case {
  DType dtype;
  int64_t height;
  int64_t width;
  int64_t channels;
  std::vector<Layer> layers;

  std::string name() const;
  ir::Graph graph() const;
};

// Shapes that are common in published networks, and then seeded random ones.
std::vector<Case> all_cases();

}  // namespace tercel::bench
