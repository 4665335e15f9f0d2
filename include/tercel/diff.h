// Finding where two models part. Link `tercel::tools` for it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

struct DiffOptions {
  /// For the first model; they are adapted to the second. Without any, seeded inputs are made.
  std::vector<Tensor> inputs;
  /// The largest error at which two tensors agree.
  double tolerance = 1e-4;
  /// Runs this signature of each model that has signatures, instead of its main graph.
  std::optional<std::string> signature;
};

/// A tensor of the first model, and its counterpart in the second.
struct TensorPair {
  std::string name_a;
  std::string name_b;
  /// The operators that compute them, as messages name them. Empty for the models' outputs.
  std::string operator_a;
  std::string operator_b;
  /// max|b - a| / max|a|, over the real values that they stand for. Infinite if shapes, NaNs or infinities differ.
  double error = 0;
};

struct Difference {
  /// Whether every output has a counterpart, and agrees with it.
  bool same = false;
  std::vector<TensorPair> outputs;
  /// The layers that have a counterpart, in the first model's order.
  std::vector<TensorPair> layers;
  /// The first of them that doesn't agree.
  std::optional<TensorPair> first_divergence;
  /// What couldn't be compared. A sentence each.
  std::vector<std::string> notes;
};

/// Runs two models of any formats on the same inputs, and compares their outputs and their layers.
TERCEL_API Difference diff(const std::filesystem::path& a, const std::filesystem::path& b,
                           const DiffOptions& options = {});

}  // namespace tercel
