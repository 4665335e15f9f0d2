#pragma once

#include <functional>
#include <span>

#include "formats/common/branches.h"
#include "formats/onnx/scope.h"
#include "tercel/custom.h"

namespace tercel::formats::onnx {

// What is done with the results of a graph or node, in the level where they arise. It may be called once per branch.
using Continuation = std::function<ir::ValueIds(Level& level, const ir::ValueIds& results)>;
inline ir::ValueIds just_return(Level& /*level*/, const ir::ValueIds& results) { return results; }

// Reads the nodes of a model's graph, of subgraphs and of functions.
class GraphReader {
 public:
  GraphReader(const proto::Model& model, const CustomOperators& custom, Constants& constants, size_t node_count);

  // `scope` has the graph's initializers and inputs. Returns what `then` does for its outputs.
  ir::ValueIds read(const proto::Graph& graph, Scope& scope, const Continuation& then);
  // The same for a graph that sees the names of `outer`.
  ir::ValueIds read_subgraph(const proto::Graph& graph, Scope& outer, Level& level, const ir::ValueIds& inputs,
                             const Continuation& then = just_return);

  // Whether Tercel has the operator at all. If so, it may still refuse this use of it.
  bool knows(const proto::Node& node) const;

  struct Refusal {
    const char* node;  // Its place in the file, since a node may be read several times.
    std::string what;
  };
  std::vector<Refusal> refusals;
  // Whether nodes may have been added that no result depends on.
  bool left_nodes_behind = false;
  // Whether quantized products stay between Dequantize and Quantize.
  bool keeps_scales = false;

 private:
  using Nodes = std::span<const proto::Node* const>;

  ir::ValueIds read_nodes(const proto::Graph& graph, Nodes nodes, Scope& scope, const Continuation& then);
  void read_node(const proto::Graph& graph, const proto::Node& node, Scope& scope);
  ir::ValueIds lower_node(const proto::Graph& graph, const proto::Node& node, Scope& scope);
  // For an If or a call.
  ir::ValueIds continue_after(const proto::Node& node, Scope& scope, const Continuation& then);
  int64_t opset_of(const proto::Node& node, const Scope& scope) const;

  const proto::Model& model_;
  const CustomOperators& custom_;
  Constants& constants_;
  size_t nodes_left_;
  int depth_ = 0;
};

}  // namespace tercel::formats::onnx
