// Which layers of two models are counterparts.
#pragma once

#include <span>
#include <vector>

#include "tools/layers.h"

namespace tercel::tools {

struct LayerPair {
  size_t a;
  size_t b;
  double error;
};

// In the order of `a`. A layer is in one pair at most: formats fuse operators in different ways.
std::vector<LayerPair> pair_layers(std::span<const Layer> a, std::span<const Layer> b, double tolerance);

}  // namespace tercel::tools
