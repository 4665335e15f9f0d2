#include "formats/writing/state.h"

#include <set>

#include "formats/writing/expansions.h"
#include "passes/rewriter.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;

// Adds the variables that the caller's outputs and the next values of `live` ones depend on. Tells if there were any.
bool add_needed(const Entry& entry, std::set<size_t>& live) {
  const Graph& graph = entry.graph;
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : entry.outputs()) needed[port.value] = true;
  for (size_t i = 0; i < entry.state.size(); ++i) {
    const ValueId next = graph.outputs[entry.outputs().size() + i].value;
    if (live.contains(entry.state[i])) needed[next] = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; })) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
  }
  const size_t known = live.size();
  for (size_t i = 0; i < entry.state.size(); ++i) {
    if (needed[graph.inputs[entry.inputs().size() + i].value]) live.insert(entry.state[i]);
  }
  return live.size() > known;
}

// Of the last ports, which are those of the state.
void erase_idle(std::vector<Port>& ports, const std::vector<size_t>& state, const std::set<size_t>& live) {
  const size_t first = ports.size() - state.size();
  for (size_t i = state.size(); i-- > 0;) {
    if (!live.contains(state[i])) ports.erase(ports.begin() + static_cast<int64_t>(first + i));
  }
}

}  // namespace

void drop_idle_state(std::vector<Entry>& graphs) {
  std::set<size_t> live;
  while (std::ranges::any_of(graphs, [&](const Entry& entry) { return add_needed(entry, live); })) continue;
  for (Entry& entry : graphs) {
    if (std::ranges::all_of(entry.state, [&](size_t variable) { return live.contains(variable); })) continue;
    erase_idle(entry.graph.outputs, entry.state, live);
    entry.graph = passes::remove_dead_code(entry.graph);
    erase_idle(entry.graph.inputs, entry.state, live);
    std::erase_if(entry.state, [&](size_t variable) { return !live.contains(variable); });
  }
}

void expose_state(Entry& entry) {
  for (size_t i = 0; i < entry.state.size(); ++i) {
    entry.graph.inputs[entry.inputs().size() + i].name = text("state_", entry.state[i]);
    entry.graph.outputs[entry.outputs().size() + i].name = text("next_state_", entry.state[i]);
  }
  entry.state.clear();
}

void forget_state(Entry& entry, const std::vector<Tensor>& initial_state) {
  if (entry.state.empty()) return;
  Builder b;
  ValueIds inputs;
  for (const Port& port : entry.inputs()) inputs.push_back(b.input(port.name, entry.graph[port.value].type));
  for (const size_t variable : entry.state) inputs.push_back(b.constant(initial_state[variable]));
  const ValueIds outputs = inline_graph(b, entry.graph, inputs);
  for (size_t i = 0; i < entry.outputs().size(); ++i) b.output(entry.outputs()[i].name, outputs[i]);
  entry.graph = std::move(b).finish();
  entry.state.clear();
}

}  // namespace tercel::formats::writing
