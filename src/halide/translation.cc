#include "halide/translation.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "ir/builder.h"

namespace tercel::halide {
namespace {

// clang-format off
constexpr Statements kStatements[] = {
    alias_view,
    concat_by_rows,
    reduce_nothing,
    add_control_flow,
    add_recurrent_layer,
    call_plain_kernel,
};
constexpr Translation kTranslations[] = {
    translate_elementwise,
    translate_movement,
    translate_products,
    translate_quantized,
    translate_reduction,
    translate_fixed_reduction,
    translate_resampling,
};
// clang-format on

bool has_static_types(const ir::Graph& graph, const ir::ValueIds& ids) {
  return std::ranges::all_of(ids, [&](ir::ValueId id) { return id == ir::kNoValue || graph[id].type.is_static(); });
}

// "conv_requantize"
std::string name_of(const plan::Group& group) {
  std::vector<std::string> words;
  for (const ir::Node* node : group.nodes) {
    const std::string description = node->op.describe();
    words.push_back(description.substr(0, description.find(' ')));
  }
  return join(words, "_");
}

// Neighbouring axes become one where each value of the group either has both or is broadcast along both.
std::map<ir::ValueId, Shape> merged_shapes(const ir::Graph& graph, const plan::Group& group) {
  if (!std::ranges::all_of(group.nodes, [](const ir::Node* node) { return node->op.is_elementwise(); })) return {};
  std::map<ir::ValueId, Shape> merged{{group.result(), {}}};
  for (const ir::Node* node : group.nodes) {
    for (const ir::ValueId id : node->inputs) merged[id];
  }
  const Shape whole = graph[group.result()].type.shape();
  std::vector<bool> last_pattern;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (whole[axis] == 1) continue;
    std::vector<bool> pattern;
    for (const auto& [id, shape] : merged) {
      const int own_axis = axis - whole.rank() + graph[id].rank();
      pattern.push_back(own_axis >= 0 && !graph[id].dims()[own_axis].is(1));
    }
    auto has_axis = pattern.begin();
    for (auto& [id, shape] : merged) {
      if (pattern != last_pattern) shape.push_back(1);
      if (*has_axis++) shape.back() *= whole[axis];
    }
    last_pattern = pattern;
  }
  return merged;
}

}  // namespace

std::vector<Array> Scope::translate(std::span<const Array> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) arrays_[graph.inputs[i].value] = inputs[i];
  const size_t refused_before = refusals.size();
  for (const ir::Node& node : graph.nodes) {
    if (has_static_types(graph, node.inputs) && !has_static_types(graph, node.outputs)) {
      refusals.push_back(node.origin + ": the shape of its result depends on data");
    }
  }
  if (refusals.size() > refused_before) return {};

  for (const plan::Group& group : plan::find_groups(graph)) {
    if (!group.attention) {
      translate(group);
      continue;
    }
    for (const ir::Node* node : group.nodes) translate(plan::Group{.nodes = {node}});
  }
  std::vector<Array> outputs;
  for (const ir::Port& port : graph.outputs) outputs.push_back(array_of(port.value));
  return outputs;
}

void Scope::translate(const plan::Group& group) {
  const ir::Node& head = group.head();
  const auto is_empty = [&](ir::ValueId id) { return graph[id].type.size() == 0; };
  if (std::ranges::all_of(group.nodes.back()->outputs, is_empty)) return;
  try {
    check_operands(*this, head);
    const auto adds_statements = [&](Statements add) { return add(*this, head); };
    if (group.nodes.size() == 1 && std::ranges::any_of(kStatements, adds_statements)) return;
    if (!Stage(*this, group).translate()) unsupported("there is no translation of ", head.op.describe());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    refusals.push_back(text(head.origin, ": ", error.what()));
  }
}

Array Scope::array_of(ir::ValueId id) {
  if (const auto found = arrays_.find(id); found != arrays_.end()) return found->second;
  const ir::Value& value = graph[id];
  return arrays_[id] = value.constant ? program.constant(value.constant->load())
                                      : program.temporary(value.dtype(), value.type.shape());
}

void Scope::alias(ir::ValueId id, const Array& whole, int64_t byte_offset) {
  arrays_[id] = {whole.block, whole.offset + byte_offset, graph[id].dtype(), graph[id].type.shape()};
}

void Scope::copy(const Array& source, const Array& target) {
  if (source.byte_size() > 0)
    program.add_statement(text("CHECK(copy(", program.read(source), ", ", program.written(target), "));"));
}

void Scope::assign(std::vector<Array> sources, std::span<const Array> targets) {
  const auto stays = [&](size_t i) { return sources[i].block == targets[i].block; };
  for (size_t i = 0; i < sources.size(); ++i) {
    if (stays(i) || std::ranges::count(targets, sources[i].block, &Array::block) == 0) continue;
    const Array saved = program.temporary(sources[i].dtype, sources[i].shape);
    copy(std::exchange(sources[i], saved), saved);
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!stays(i)) copy(sources[i], targets[i]);
  }
}

Array Scope::apply(const ir::Node& node, const ir::Op& op, const Array& operand) {
  ir::Builder b;
  b.set_origin(node.origin);
  b.output("", b.add(op, {b.input("", {operand.dtype, ir::to_dims(operand.shape)})}));
  return Scope(program, b.graph(), refusals).translate({&operand, 1})[0];
}

Array Scope::converted(const ir::Node& node, const Array& array, DType dtype) {
  return array.dtype == dtype ? array : apply(node, ir::Cast{dtype}, array);
}

std::vector<int64_t> integers_of(const ir::Graph& graph, ir::ValueId id) {
  if (id == ir::kNoValue) return {};
  const std::optional<std::vector<int64_t>> values = graph[id].integers();
  if (!values) unsupported("sizes or positions that depend on data");
  return *values;
}

Shape Stage::integers(size_t index) const {
  const std::vector<int64_t> values = integers_of(scope.graph, node_->input(index));
  return std::span(values);
}

Python Stage::input(size_t index) {
  if (!has_operand(index)) return "None";
  const ir::ValueId id = node_->input(index);
  if (const auto found = variables_.find(id); found != variables_.end()) return found->second;
  const Array array = scope.array_of(id);
  const Python variable = pipeline.input(merged_shapes_.empty() ? array : array.with_shape(merged_shapes_.at(id)));
  return variables_.emplace(id, variable).first->second;
}

Python Stage::store(std::string_view name, const Python& tensor, DType dtype, const Shape& shape) {
  const Array array = scope.program.temporary(dtype, shape);
  pipeline.finish(name, tensor, array);
  variables_.clear();
  return pipeline.input(array);
}

bool Stage::translate() {
  merged_shapes_ = merged_shapes(scope.graph, group);
  for (const ir::Node* node : group.nodes) {
    node_ = node;
    std::optional<Python> tensor;
    for (const auto* next = std::begin(kTranslations); !tensor && next != std::end(kTranslations); ++next) {
      tensor = (*next)(*this);
    }
    if (!tensor) return false;
    variables_.emplace(node->output(), pipeline.let(*tensor));
  }
  const Array output = scope.array_of(group.result());
  pipeline.finish(name_of(group), variables_.at(group.result()),
                  merged_shapes_.empty() ? output : output.with_shape(merged_shapes_.at(group.result())));
  return true;
}

}  // namespace tercel::halide
