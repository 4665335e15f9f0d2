#include "formats/mnn/writer/draft.h"

#include <ranges>

namespace tercel::formats::mnn {
namespace {

using flatbuffers::Offset;
using schema::DataType;

template <class T>
using Tables = List<Offset<T>>;

DraftTable blob_of(Draft& draft, const Tensor& contents) {
  const List<int32_t> dims = draft.integers(contents.shape());
  const auto blob = [&](DataType type, auto add, auto elements) {
    schema::BlobBuilder table(draft.file);
    table.add_dims(dims);
    table.add_type(type);
    (table.*add)(elements);
    return table.Finish();
  };
  using Blob = schema::BlobBuilder;
  switch (contents.dtype()) {
    case DType::kFloat16: return blob(DataType::HALF, &Blob::add_uint8s, draft.elements<uint8_t>(contents));
    case DType::kInt8: return blob(DataType::INT8, &Blob::add_int8s, draft.elements<int8_t>(contents));
    case DType::kInt32: return blob(DataType::INT32, &Blob::add_int32s, draft.elements<int32_t>(contents));
    default: return blob(DataType::FLOAT, &Blob::add_float32s, draft.elements<float>(contents));
  }
}

std::vector<const DraftNode*> needed_nodes(const DraftGraph& graph) {
  std::set<Handle> needed(graph.outputs.begin(), graph.outputs.end());
  needed.insert(graph.inputs.begin(), graph.inputs.end());
  std::vector<const DraftNode*> nodes;
  for (const DraftNode& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](Handle output) { return needed.contains(output); })) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

struct EncodedGraph {
  Tables<schema::Op> operators;
  Tables<flatbuffers::String> tensor_names;
  int32_t tensor_count;
  List<int32_t> inputs;
  List<int32_t> outputs;
  Tables<schema::TensorDescription> descriptions;
};

EncodedGraph encode_graph(Draft& draft, const DraftGraph& graph, const std::vector<std::string>& names) {
  flatbuffers::FlatBufferBuilder& file = draft.file;
  std::map<Handle, int32_t> indices;
  std::vector<Offset<flatbuffers::String>> tensor_names;
  const auto indices_of = [&](const Handles& handles) {
    std::vector<int32_t> list;
    for (const Handle handle : handles) list.push_back(indices.at(handle));
    return file.CreateVector(list);
  };

  std::vector<Offset<schema::Op>> operators;
  for (const DraftNode* node : needed_nodes(graph)) {
    for (const Handle output : node->outputs) {
      indices[output] = static_cast<int32_t>(tensor_names.size());
      tensor_names.push_back(file.CreateString(names[output]));
    }
    const DraftTable table = node->contents ? blob_of(draft, node->contents) : node->table;
    const List<int32_t> inputs = indices_of(node->inputs);
    const List<int32_t> outputs = indices_of(node->outputs);
    operators.push_back(schema::CreateOp(file, inputs, table.type, table.offset,
                                         tensor_names[indices[node->outputs[0]]], outputs, node->type,
                                         schema::Layout::NCHW));
  }
  std::vector<Offset<schema::TensorDescription>> descriptions;
  for (const auto& [handle, steps] : graph.steps) {
    if (!indices.contains(handle)) continue;
    const auto real = [](int32_t integer) { return static_cast<float>(integer); };
    const auto info = schema::CreateTensorQuantInfo(file, steps.affine.scale, real(steps.affine.zero),
                                                    real(steps.bounds.low), real(steps.bounds.high), DataType::INT8);
    descriptions.push_back(schema::CreateTensorDescription(file, 0, indices[handle], 0, 0, info));
  }
  return {file.CreateVector(operators),
          file.CreateVector(tensor_names),
          static_cast<int32_t>(tensor_names.size()),
          indices_of(graph.inputs),
          indices_of(graph.outputs),
          descriptions.empty() ? Tables<schema::TensorDescription>() : file.CreateVector(descriptions)};
}

// They are the attributes of a flatbuffer within the file.
Offset<schema::ExtraInfo> encode_properties(Draft& draft, const std::map<std::string, std::string>& properties) {
  if (properties.empty()) return {};
  flatbuffers::FlatBufferBuilder inner;
  std::vector<Offset<schema::Attribute>> attributes;
  for (const auto& [key, value] : properties) {
    const auto stored_value = inner.CreateString(value);
    attributes.push_back(schema::CreateAttribute(inner, stored_value, 0, false, inner.CreateString(key)));
  }
  inner.Finish(schema::CreateExtra(inner, 0, 0, 0, inner.CreateVector(attributes)));
  draft.make_room(inner.GetSize());
  return schema::CreateExtraInfo(draft.file, draft.file.CreateVector(inner.GetBufferPointer(), inner.GetSize()));
}

}  // namespace

List<int32_t> Draft::integers(std::span<const int64_t> numbers) {
  std::vector<int32_t> list;
  for (const int64_t number : numbers) {
    if (!std::in_range<int32_t>(number)) unsupported("the size ", number);
    list.push_back(static_cast<int32_t>(number));
  }
  return file.CreateVector(list);
}

void Draft::make_room(size_t bytes) const {
  constexpr size_t kRoomForTables = 64 << 20;
  if (file.GetSize() + bytes > FLATBUFFERS_MAX_BUFFER_SIZE - kRoomForTables) {
    fail(ErrorKind::kLimitExceeded, "the weights don't fit in the 2 GiB of an MNN file");
  }
}

std::string encode(Draft& draft, const std::vector<std::string>& names,
                   const std::map<std::string, std::string>& properties) {
  flatbuffers::FlatBufferBuilder& file = draft.file;
  std::vector<Offset<schema::Subgraph>> subgraphs;
  for (const DraftGraph& subgraph : draft.subgraphs) {
    const EncodedGraph graph = encode_graph(draft, subgraph, names);
    subgraphs.push_back(schema::CreateSubgraph(file, file.CreateString(subgraph.name), graph.inputs, graph.outputs,
                                               graph.tensor_names, graph.operators, graph.descriptions));
  }
  const EncodedGraph main = encode_graph(draft, draft.main, names);
  std::vector<std::string> outputs;
  for (const Handle output : draft.main.outputs) outputs.push_back(names[output]);
  const auto output_names = file.CreateVectorOfStrings(outputs);
  const auto extra_info = encode_properties(draft, properties);
  const auto nested = subgraphs.empty() ? Tables<schema::Subgraph>() : file.CreateVector(subgraphs);
  file.Finish(schema::CreateNet(file, main.descriptions, extra_info, main.operators, output_names,
                                schema::Framework::ONNX, main.tensor_names, main.tensor_count, 0, nested));
  return {reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()};
}

}  // namespace tercel::formats::mnn
