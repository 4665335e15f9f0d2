#include "formats/onnx/writer/writer.h"

#include "base/tensor_access.h"
#include "formats/onnx/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/control.h"

namespace tercel::formats::onnx {

using namespace ir;

Handles in_float32(NodeWriter& w, Site& site) {
  w.note("float64 is computed as float32 where ONNX Runtime lacks it");
  return w.expand(site, writing::computed_as(DType::kFloat64, DType::kFloat32));
}

DType arithmetic_type(DType dtype) {
  using enum DType;
  if (dtype == kBFloat16) return kFloat32;
  return is_float(dtype) ? dtype : size_of(dtype) < 4 || dtype == kInt32 ? kInt32 : kInt64;
}

Handle NodeWriter::constant(const Tensor& contents) {
  to_data_type(contents.dtype());
  const size_t hash = std::hash<std::string_view>()(writing::bytes_in(contents));
  for (auto [at, end] = constants_by_hash_.equal_range(hash); at != end; ++at) {
    const Tensor& other = draft_.initializers.at(at->second);
    const bool is_alike = other.dtype() == contents.dtype() && Shape(other.shape()) == contents.shape();
    if (is_alike && writing::bytes_in(other) == writing::bytes_in(contents)) return at->second;
  }
  constants_by_hash_.emplace(hash, count_);
  return own_constant(contents);
}

Handle NodeWriter::own_constant(const Tensor& contents) {
  draft_.initializers[count_] = contents;
  return count_++;
}

Handle NodeWriter::list(const Shape& numbers) {
  return constant(Tensor::of<int64_t>({numbers.rank()}, {numbers.begin(), numbers.end()}));
}

Handle NodeWriter::weights(const Site& site, size_t index, int axis) {
  if (!site[index].constant) return operand(site, index);
  const Handle handle = weights(site.contents(index), axis);
  suggest_name(handle, site[index].name);
  return handle;
}

// Not by DequantizeLinear, which ONNX Runtime would leave in every run, or take as leave to quantize the other factor.
Handle NodeWriter::weights(const Tensor& contents, int axis) {
  const auto [elements, scales] = writing::store_weights(contents, axis, storage_);
  if (elements.dtype() == contents.dtype()) return constant(contents);
  const Handle reals = add("Cast", {constant(elements)}, {{"to", to_data_type(contents.dtype())}});
  if (scales.empty()) return reals;
  std::vector<int64_t> shape(contents.shape().size() - axis, 1);
  shape[0] = std::ssize(scales);
  return add("Mul", {reals, constant(Tensor::of(shape, scales))});
}

Handle NodeWriter::list_operand(const Site& site, size_t index) {
  if (!site.has(index)) return kNoHandle;
  return derive(site, [&](Builder& b, const Node& node) {
    const ValueId given = node.input(index);
    return cast(b, b[given].rank() == 1 ? given : reshape(b, given, {-1}), DType::kInt64);
  })[0];
}

Handles NodeWriter::add_node(std::string_view type, Handles inputs, size_t results, Settings settings) {
  while (!inputs.empty() && inputs.back() == kNoHandle) inputs.pop_back();
  Handles outputs(results);
  for (Handle& output : outputs) output = count_++;
  if (type == "DequantizeLinear") dequantized.insert(outputs[0]);
  current_->nodes.push_back({std::string(type), std::move(inputs), outputs, std::move(settings)});
  return outputs;
}

Handles NodeWriter::write_node(Site& site) {
  if (site.as<If>() != nullptr) return write_if(site);
  if (site.as<Loop>() != nullptr) return write_loop(site);
  for (const auto family : {write_layer, write_elementwise, write_movement}) {
    if (Handles results = family(*this, site); !results.empty()) return results;
  }
  return expand(site, writing::spell_out);
}

void NodeWriter::write_into(DraftGraph& draft, const Graph& graph, const Handles& inputs) {
  DraftGraph* const outer = std::exchange(current_, &draft);
  const Handle first_own = count_;
  std::set<Handle> taken;
  for (Handle output : write(graph, inputs)) {
    // Each output must be the result of a node of its own.
    if (output < first_own || draft_.initializers.contains(output) || !taken.insert(output).second)
      output = add("Identity", {output});
    draft.outputs.push_back({output, graph[graph.outputs[draft.outputs.size()].value].type});
  }
  current_ = outer;
}

// A subgraph sees the tensors around it, and takes its constants from the main graph.
Handles NodeWriter::write_if(const Site& site) {
  const If& op = *site.as<If>();
  const auto branch = [&](bool condition) {
    const Graph& graph = *op.branch(condition);
    const Uses uses(graph);
    Handles inputs;
    for (const Port& port : graph.inputs)
      inputs.push_back(uses.count(port.value) > 0 ? operand(site, op.first_operand(condition) + inputs.size())
                                                  : kNoHandle);
    auto draft = std::make_shared<DraftGraph>();
    write_into(*draft, graph, inputs);
    return draft;
  };
  decltype(DraftNode::graphs) branches{{"then_branch", branch(true)}, {"else_branch", branch(false)}};
  const Handles results = add_node("If", {operand(site, 0)}, site.node.outputs.size());
  current_->nodes.back().graphs = std::move(branches);
  return results;
}

Handles NodeWriter::write_loop(const Site& site) {
  const Loop& op = *site.as<Loop>();
  const Graph& body = *op.body;
  const Uses uses(body);
  const auto draft = std::make_shared<DraftGraph>();
  Handles inputs;
  for (const Port& port : body.inputs) {
    const size_t index = inputs.size();
    if (index > op.carried) {
      inputs.push_back(uses.count(port.value) > 0 ? operand(site, index + 1) : kNoHandle);
      continue;
    }
    draft->inputs.push_back({inputs.emplace_back(count_++), body[port.value].type});
    if (index == 0) draft->inputs.push_back({count_++, site[1].type});
  }
  write_into(*draft, body, inputs);

  Handles given;
  while (given.size() < Loop::kFirstCarried + op.carried) given.push_back(operand(site, given.size()));
  const Handles results = add_node("Loop", given, site.node.outputs.size());
  current_->nodes.back().graphs = {{"body", draft}};
  return results;
}

const Draft& NodeWriter::write_main(const Graph& graph) {
  Handles inputs;
  for (const Port& port : graph.inputs) {
    draft_.main.inputs.push_back({inputs.emplace_back(count_++), graph[port.value].type});
    name_port(inputs.back(), port.name);
  }
  write_into(draft_.main, graph, inputs);
  for (size_t i = 0; i < graph.outputs.size(); ++i) name_port(draft_.main.outputs[i].handle, graph.outputs[i].name);
  return draft_;
}

Written write(const writing::Program& program) {
  NodeWriter writer(program.options.weights);
  const Draft& draft = writer.write_main(program.graphs[0].graph);
  writer.throw_refusals("ONNX");
  return {encode(draft, writer.unique_names(writer.handle_count()), program), writer.notes()};
}

}  // namespace tercel::formats::onnx
