// A model's own functions, and the operators that it uses in all its graphs.
#pragma once

#include <vector>

#include "formats/onnx/scope.h"
#include "tercel/custom.h"

namespace tercel::formats::onnx {

// The function that the node calls, or null. A custom operator takes the place of a function of its name.
const proto::Function* find_function(const proto::Model& model, const CustomOperators& custom, const proto::Node& node);

// Each node of the model's graph, of subgraphs and of the functions that these call, once. Throws for recursion.
std::vector<const proto::Node*> reachable_nodes(const proto::Model& model, const CustomOperators& custom);

// A node of a function's body, with the attributes of this call and without the inputs that it leaves out.
proto::Node bind_to_call(const proto::Node& node, Scope& scope);

}  // namespace tercel::formats::onnx
