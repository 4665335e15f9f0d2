// What each operator of a model's file computes in one run.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "tercel/model.h"

namespace tercel::tools {

struct Layer {
  std::string name;    // Of its tensor.
  std::string origin;  // Its operator.
  Tensor values;       // Real ones, where the scales are known.
  // The nearest layers that it is computed from, which come before it.
  std::set<size_t> sources;
  bool has_weights = false;  // Whether its operator is a convolution or a matrix product.
  // As the model holds it.
  DType dtype = DType::kFloat32;
  Quantization quantization;
};

// The layers of the main graph that depend on the inputs' elements, in the model's order.
std::vector<Layer> run_layers(const Model& model, std::span<const Tensor> inputs);

// Integers whose scales are not known take those of a namesake of the same type.
void borrow_scales(std::span<Layer> layers, std::span<const Layer> lenders);

}  // namespace tercel::tools
