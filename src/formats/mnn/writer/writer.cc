#include "formats/mnn/writer/writer.h"

#include "base/tensor_access.h"
#include "formats/mnn/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/control.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using schema::DataType;

// MNN casts between its two types and those of 8 bits, but knows none of 16.
DType port_type(DType dtype) {
  if (dtype == DType::kInt8 || dtype == DType::kUInt8) return dtype;
  return is_float(dtype) ? DType::kFloat32 : DType::kInt32;
}

bool is_empty(const Value& value) { return value.type.is_static() && value.type.size() == 0; }

}  // namespace

Handles NodeWriter::add_node(OpType type, Handles inputs, size_t results, DraftTable table) {
  Handles outputs;
  while (outputs.size() < results) {
    outputs.push_back(static_cast<Handle>(tensors_.size()));
    tensors_.emplace_back();
  }
  scope_.graph.nodes.push_back({type, std::move(inputs), outputs, table});
  return outputs;
}

Handle NodeWriter::add(OpType type, Handles inputs, DraftTable table, Form form) {
  const Handle result = add_node(type, std::move(inputs), 1, table)[0];
  tensors_[result].form = form;
  return result;
}

Handle NodeWriter::binary(schema::BinaryKind kind, Handle a, Handle b) {
  return add(OpType::BinaryOp, {a, b}, schema::CreateBinaryOp(file(), kind), form_of(a));
}

Handle NodeWriter::cast(Handle x, DataType type, Form form) {
  return add(OpType::Cast, {x}, schema::CreateCastParam(file(), DataType::INVALID, type), form);
}

Handle NodeWriter::clamp(Handle x, double low, double high) {
  if (low == 0 && std::isinf(high) && high > 0) return add(OpType::ReLU, {x}, schema::CreateRelu(file()), form_of(x));
  const auto bound = [](double value) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return static_cast<float>(std::clamp(value, -kLargest, kLargest));
  };
  return add(OpType::ReLU6, {x}, schema::CreateRelu6(file(), bound(std::min(low, high)), bound(high)), form_of(x));
}

Handle NodeWriter::stored_constant(const Tensor& contents) {
  const size_t hash = std::hash<std::string_view>()(bytes_in(contents));
  for (auto [at, end] = scope_.constants.equal_range(hash); at != end; ++at) {
    const DraftNode& node = scope_.graph.nodes[at->second];
    const bool is_alike = node.contents.dtype() == contents.dtype() && Shape(node.contents.shape()) == contents.shape();
    if (is_alike && bytes_in(node.contents) == bytes_in(contents)) return node.outputs[0];
  }
  scope_.constants.emplace(hash, scope_.graph.nodes.size());
  const Handle handle = add(OpType::Const, {});
  scope_.graph.nodes.back().contents = contents;
  tensors_[handle].rank = static_cast<int>(contents.shape().size());
  return handle;
}

Handle NodeWriter::constant(const Tensor& contents) {
  const DType dtype = held_type(contents.dtype());
  return stored_constant(dtype == DType::kInt32 ? saturated_to_int32(contents) : converted(contents, dtype));
}

Handle NodeWriter::scalar(DType dtype, double number) { return constant(tensor_from(dtype, {}, std::vector{number})); }

// MNN widens them once, when it prepares the model.
Handle NodeWriter::weights(const Site& site, size_t index, int axis) {
  if (!site[index].constant || site[index].dtype() != DType::kFloat32) return plain(site, index);
  const auto [elements, scales] = store_weights(site.contents(index), axis, storage());
  const Handle stored = stored_constant(elements);
  suggest_name(stored, site[index].name);
  if (scales.empty()) return stored;
  std::vector<int64_t> shape(site[index].rank() - axis, 1);
  shape[0] = std::ssize(scales);
  const Handle steps = cast(stored, DataType::FLOAT);
  return binary(schema::BinaryKind::MUL, steps, constant(Tensor::of(shape, scales)));
}

Handles NodeWriter::write_by_family(Site& site) {
  if (site.as<If>() != nullptr) return write_if(site);
  if (site.as<Loop>() != nullptr) return write_loop(site);
  // MNN gets the shapes of many empty results wrong.
  if (site.node.outputs.size() == 1 && is_empty(site.result())) {
    return {constant(Tensor(site.result().dtype(), site.result().type.shape()))};
  }
  for (const auto family : {write_legacy_uint8, write_convolution, write_layer}) {
    if (Handles results = family(*this, site); !results.empty()) return results;
  }
  for (const auto family : {write_elementwise, write_movement, write_search}) {
    if (site.scaled() != nullptr || site.has_channels_first()) break;
    if (Handles results = family(*this, site); !results.empty()) return results;
  }
  if (site.scaled() == nullptr || !site.has_channels_first()) return expand(site, spell_out);
  // Without its scales, but with its channels where they are.
  return expand(site, [](Builder& b, const Node& node) {
    Scaled scaled = *scaled_in(node.op);
    scaled.op = ChannelsFirst{{}, scaled.op};
    return spell_scaled(b, {scaled, node.inputs});
  });
}

Handles NodeWriter::write_node(Site& site) {
  for (size_t i = 0; i < site.node.outputs.size(); ++i) {
    const DType dtype = site.result(i).dtype();
    if (is_held_as_float(dtype) && is_float(dtype) && dtype != DType::kFloat32)
      note(text(dtype, " is computed as float32"));
    if (dtype == DType::kUInt32 || dtype == DType::kUInt64) note(text(dtype, " is computed as int32"));
  }
  Handles results = write_by_family(site);
  for (size_t i = 0; i < results.size(); ++i) tensors_[results[i]].rank = site.result(i).rank();
  return results;
}

Handle NodeWriter::add_input(const Dims& dims, DataType type) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : dims) sizes.push_back(dim.is_number() ? dim.number() : -1);
  const Form form = type == DataType::UINT8 ? Form::kBytes : type == DataType::INT8 ? Form::kSignedBytes : Form::kPlain;
  const Handle input =
      add(OpType::Input, {}, schema::CreateInput(file(), draft_.integers(sizes), type, schema::Layout::NCHW), form);
  tensors_[input].rank = static_cast<int>(dims.size());
  return scope_.graph.inputs.emplace_back(input);
}

Handle NodeWriter::add_subgraph_input(const TensorType& type) {
  return add_input(type.dims, is_held_as_float(type.dtype) ? DataType::FLOAT : DataType::INT32);
}

void NodeWriter::note_port_type(DType dtype) {
  if (dtype == DType::kComplex64) unsupported("MNN has no inputs and outputs of type ", dtype);
  if (port_type(dtype) != dtype)
    note(text("MNN has no ", dtype, ", so such inputs and outputs are ", port_type(dtype)));
}

Handle NodeWriter::add_main_input(size_t index) {
  const Graph& graph = program_.graphs[0].graph;
  TensorType type = graph[graph.inputs[index].value].type;
  // An MNN model's dimensions are only defaults, so those of an MNN source can stay.
  const std::vector<Dims>& defaults = program_.source.default_dims;
  if (is_from_mnn() && index < defaults.size() && defaults[index].size() == type.dims.size()) {
    for (int axis = 0; axis < type.rank(); ++axis)
      type.dims[axis] = better_known(type.dims[axis], defaults[index][axis]);
  }
  note_port_type(type.dtype);
  const DType port = port_type(type.dtype);
  const Handle input = add_input(type.dims, port == DType::kFloat32 ? DataType::FLOAT
                                            : port == DType::kInt32 ? DataType::INT32
                                            : port == DType::kInt8  ? DataType::INT8
                                                                    : DataType::UINT8);
  name_port(input, graph.inputs[index].name);
  if (port != DType::kInt32 || !is_held_as_float(type.dtype)) return input;
  const Handle held = cast(input, DataType::FLOAT);
  tensors_[held].rank = type.rank();
  return held;
}

void NodeWriter::add_main_output(size_t index, Handle x) {
  const Graph& graph = program_.graphs[0].graph;
  const DType dtype = graph[graph.outputs[index].value].dtype();
  note_port_type(dtype);
  x = in_form(x, dtype == DType::kUInt8 ? Form::kBytes : dtype == DType::kInt8 ? Form::kSignedBytes : Form::kPlain);
  if (port_type(dtype) == DType::kInt32 && is_held_as_float(dtype)) x = cast(x, DataType::INT32);
  if (is_port(x)) x = add(OpType::Identity, {x});
  name_port(scope_.graph.outputs.emplace_back(x), graph.outputs[index].name);
}

Written NodeWriter::write_file() {
  const Graph& graph = program_.graphs[0].graph;
  Handles inputs;
  while (inputs.size() < graph.inputs.size()) inputs.push_back(add_main_input(inputs.size()));
  const Handles outputs = write(graph, inputs);
  throw_refusals("MNN");
  for (size_t i = 0; i < outputs.size(); ++i) add_main_output(i, outputs[i]);
  draft_.main = std::move(scope_.graph);
  return {encode(draft_, unique_names(tensors_.size()), program_.properties), notes()};
}

Written write(const Program& program) { return NodeWriter(program).write_file(); }

}  // namespace tercel::formats::mnn
