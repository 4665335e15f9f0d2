#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

/// A setting that a model gives one use of an operator.
using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Tensor>;
using Attributes = std::map<std::string, Attribute>;

/// Computes an operator that Tercel doesn't have, and returns a tensor for each of its outputs. An absent input is a
/// null tensor. The inputs must not be changed, and are only valid during the call. Sessions on several threads may
/// call it at once. What it throws leaves Session::run.
using CustomOperator = std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const Attributes& attributes)>;

/// By the name that the model's refusal would give them.
using CustomOperators = std::map<std::string, CustomOperator>;

}  // namespace tercel
