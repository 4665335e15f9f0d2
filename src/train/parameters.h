// Which constants of a network are trained, and what they start from.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "train/random.h"

namespace tercel::train {

struct Parameter {
  enum class Role {
    kWeights,
    kBias,  // Also the shift of a normalisation.
    kScale,
    kSlope,
  };

  ir::ValueId value = ir::kNoValue;
  Role role = Role::kWeights;
  int64_t fan_in = 1;  // For weights: how many products a result sums.
  std::string name;    // The constant's own, which may be empty.
  std::string layer;   // The origin of the first node that reads it.
};

// In the order of their layers, each once: the float32 weights and biases of convolutions and matrix products, the
// scales and shifts of normalisations, and the slopes of PReLU. What normalises the input is not among them.
std::vector<Parameter> parameters_of(const ir::Graph& graph);

ir::ValueIds values_of(const std::vector<Parameter>& parameters);

// Converters drop a bias of zeros and merge equal constants. In this copy, each layer that `is_trained` has a bias,
// and shares its parameters only with layers of the same weights.
ir::Graph with_own_parameters(const ir::Graph& graph, const std::function<bool(const ir::Node&)>& is_trained);

// Weights are normal with `stddev` and cut off at twice that; without one, their variance is 2 / fan-in. Biases are 0,
// scales 1 and slopes 0.25.
void initialize(const Parameter& parameter, std::optional<double> stddev, Random& random, std::span<float> elements);

}  // namespace tercel::train
