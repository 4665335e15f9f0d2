#include "formats/writing/graph_writer.h"

#include "base/process.h"
#include "passes/optimize.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;

// Past this, two expansions lead to each other.
constexpr int kMaxExpansions = 24;

// Origins start with the operator's name in its source.
std::string source_operator(const Node& node) {
  return node.origin.empty() ? node.op.describe() : node.origin.substr(0, node.origin.find(' '));
}

}  // namespace

Dims Site::spatial_dims(size_t index) const {
  const Dims& dims = (*this)[index].dims();
  return has_channels_first() ? Dims(dims.begin() + 2, dims.end()) : Dims(dims.begin() + 1, dims.end() - 1);
}

const Unary* Site::next_clamp() const {
  const Node* const reader = node.outputs.size() == 1 ? uses_.only_reader(node.output()) : nullptr;
  const Unary* const unary = reader != nullptr ? reader->op.as<Unary>() : nullptr;
  return unary != nullptr && unary->kind == UnaryKind::kClamp && result().dtype() == DType::kFloat32 ? unary : nullptr;
}

Handles GraphWriter::write(const Graph& graph, const Handles& inputs) {
  const Uses uses(graph);
  Handles handles(graph.values.size(), kNoHandle);
  for (size_t i = 0; i < inputs.size(); ++i) handles[graph.inputs[i].value] = inputs[i];

  for (const Node& node : graph.nodes) {
    if (handles[node.output()] != kNoHandle) continue;
    Interrupter::poll();
    Site site(graph, uses, node, handles);
    const Handles results = expansions_ > 0 ? write_node(site) : write_or_refuse(site);
    const ValueIds& values = site.absorbed_ != nullptr ? site.absorbed_->outputs : node.outputs;
    for (size_t i = 0; i < values.size(); ++i) {
      handles[values[i]] = results[i];
      suggest_name(results[i], graph[values[i]].name);
    }
  }
  Handles outputs;
  for (const Port& port : graph.outputs) {
    const Constant::Ptr& fixed = graph[port.value].constant;
    outputs.push_back(fixed ? constant(fixed->load()) : handles[port.value]);
  }
  return outputs;
}

// Goes on with stand-ins, so that one message names all that is missing.
Handles GraphWriter::write_or_refuse(Site& site) {
  try {
    return write_node(site);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) fail(error.kind(), site.node.origin, ": ", error.what());
    ++refusals_[text(printable(source_operator(site.node)), " (", error.what(), ")")];
  }
  expansions_ = 0;
  Handles stand_ins;
  while (stand_ins.size() < site.node.outputs.size()) stand_ins.push_back(constant(Tensor(DType::kFloat32, {})));
  return stand_ins;
}

void GraphWriter::throw_refusals(std::string_view format) const {
  std::vector<std::string> items;
  for (const auto& [what, count] : refusals_) items.push_back(what + (count > 1 ? text(" ", count, " times") : ""));
  if (!items.empty()) unsupported(format, " can't express these operators: ", join(items, ", "));
}

Handle GraphWriter::operand(const Site& site, size_t index) {
  if (!site.has(index)) return kNoHandle;
  if (!site[index].constant) return site.handles_[site.node.inputs[index]];
  const Handle handle = constant(site.contents(index));
  suggest_name(handle, site[index].name);
  return handle;
}

Handles GraphWriter::operands(const Site& site) {
  Handles handles;
  for (size_t i = 0; i < site.size(); ++i) handles.push_back(operand(site, i));
  return handles;
}

Handles GraphWriter::derive(const Site& site, const Expansion& expansion) {
  if (expansions_ == kMaxExpansions) unsupported("no form for ", site.node.op.describe(), " on ", site[0].type);
  Builder b;
  b.set_origin(site.node.origin);
  Node node{site.node.op, ValueIds(site.size(), kNoValue)};
  Handles inputs;
  for (size_t i = 0; i < site.size(); ++i) {
    if (!site.has(i)) continue;
    node.inputs[i] = site[i].constant ? b.constant(site[i].constant) : b.input("", site[i].type);
    if (!site[i].constant) inputs.push_back(operand(site, i));
  }
  for (const ValueId id : expansion(b, node).ids) b.output("", id);
  ++expansions_;
  Handles results = write(passes::tidy(b.graph()), inputs);
  --expansions_;
  return results;
}

Handles GraphWriter::expand(Site& site, const Expansion& expansion) {
  const Unary* const clamp = site.next_clamp();
  if (clamp == nullptr) return derive(site, expansion);
  site.absorb_clamp();
  return derive(site, [&](Builder& b, const Node& node) { return b.add(*clamp, expansion(b, node).ids); });
}

void GraphWriter::name_port(Handle handle, const std::string& name) {
  ports_.insert(handle);
  names_[handle] = name;
}

void GraphWriter::suggest_name(Handle handle, const std::string& name) {
  if (!name.empty() && handle != kNoHandle) names_.try_emplace(handle, printable(name));
}

std::vector<std::string> GraphWriter::unique_names(size_t count) const {
  std::vector<std::string> names(count);
  std::set<std::string> taken;
  const auto take = [&](Handle handle, std::string name) {
    while (!taken.insert(name).second) name += text("_", handle);
    names[handle] = std::move(name);
  };
  for (const Handle handle : ports_) take(handle, names_.at(handle));
  for (const auto& [handle, name] : names_) {
    if (!is_port(handle)) take(handle, name);
  }
  for (Handle handle = 0; handle < std::ssize(names); ++handle) {
    if (names[handle].empty()) take(handle, text("tercel_", handle));
  }
  return names;
}

}  // namespace tercel::formats::writing
