#include "plan/concats.h"

#include "ir/ops/movement.h"

namespace tercel::plan {

ConcatParts find_concat_parts(const ir::Graph& graph) {
  const ir::Uses uses(graph);
  ConcatParts parts;
  for (const ir::Node& node : graph.nodes) {
    const auto* const concat = node.op.as<ir::Concat>();
    if (concat == nullptr || concat->axis != graph[node.output()].rank() - 1) continue;
    int64_t channel = 0;
    for (const ir::ValueId id : node.inputs) {
      if (uses.count(id) == 1) parts[id] = {node.output(), channel};
      channel += graph[id].dims().back().number();
    }
  }
  return parts;
}

}  // namespace tercel::plan
