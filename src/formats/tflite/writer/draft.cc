#include "formats/tflite/writer/draft.h"

#include "formats/tflite/writer/archive.h"
#include "formats/writing/weights.h"

namespace tercel::formats::tflite {
namespace {

using flatbuffers::Offset;

constexpr size_t kBufferAlignment = 16;

int32_t checked_size(int64_t size) {
  if (size > std::numeric_limits<int32_t>::max()) fail(ErrorKind::kLimitExceeded, "TFLite holds no size of ", size);
  return static_cast<int32_t>(size);
}

}  // namespace

schema::TensorType to_tensor_type(DType dtype) {
  using enum schema::TensorType;
  constexpr std::array kTypes{FLOAT32, FLOAT64, FLOAT16, BFLOAT16, INT8,   INT16, INT32,
                              INT64,   UINT8,   UINT16,  UINT32,   UINT64, BOOL,  COMPLEX64};  // In the order of DType.
  return kTypes.at(static_cast<size_t>(dtype));
}

Handle Draft::add_tensor(DraftSubgraph& subgraph, ir::TensorType type) {
  const auto handle = static_cast<Handle>(tensors.size());
  tensors.push_back(
      {.type = std::move(type), .position = static_cast<int32_t>(subgraph.tensors.size()), .leader = handle});
  return subgraph.tensors.emplace_back(handle);
}

uint32_t Draft::add_buffer(std::string_view bytes) {
  if (out.GetSize() + bytes.size() > FLATBUFFERS_MAX_BUFFER_SIZE / 16 * 15)
    fail(ErrorKind::kLimitExceeded, "the weights don't fit in a flatbuffer of 2 GiB");
  Offset<flatbuffers::Vector<uint8_t>> data;
  if (!bytes.empty()) {
    out.ForceVectorAlignment(bytes.size(), 1, kBufferAlignment);
    data = out.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  buffers_.push_back(schema::CreateBuffer(out, data));
  return buffers_.size() - 1;
}

uint32_t Draft::buffer_for(const Tensor& contents) {
  const std::string_view bytes = writing::bytes_in(contents);
  const size_t hash = std::hash<std::string_view>()(bytes);
  for (auto [at, end] = buffers_by_hash_.equal_range(hash); at != end; ++at) {
    if (writing::bytes_in(at->second.first) == bytes) return at->second.second;
  }
  return buffers_by_hash_.emplace(hash, std::pair(contents, add_buffer(bytes)))->second.second;
}

Handle Draft::leader_of(Handle handle) {
  while (tensors[handle].leader != handle) handle = tensors[handle].leader = tensors[tensors[handle].leader].leader;
  return handle;
}

void Draft::share_quantization(Handle first, Handle second) {
  if (quantization_of(first).scales.empty()) std::swap(first, second);
  tensors[leader_of(second)].leader = leader_of(first);
}

std::vector<int32_t> Draft::positions_of(const Handles& handles) const {
  std::vector<int32_t> positions;
  for (const Handle handle : handles) positions.push_back(handle == kNoHandle ? kAbsent : tensors[handle].position);
  return positions;
}

Offset<schema::Tensor> Draft::finish_tensor(Handle handle, const std::string& name) {
  const DraftTensor& tensor = tensors[handle];
  std::vector<int32_t> shape;
  std::vector<int32_t> signature;
  for (const ir::Dim& dim : tensor.type.dims) {
    shape.push_back(dim.is_number() ? checked_size(dim.number()) : 1);
    signature.push_back(dim.is_number() ? shape.back() : -1);
  }
  Offset<schema::Quantization> quantization;
  if (const Quantization& meaning = quantization_of(handle); !meaning.scales.empty()) {
    const std::vector<int64_t> zeros(meaning.zero_points.begin(), meaning.zero_points.end());
    quantization = schema::CreateQuantizationDirect(out, &meaning.scales, &zeros, schema::QuantizationDetails::NONE, 0,
                                                    meaning.axis);
  }
  const schema::TensorType type = tensor.is_resource ? schema::TensorType::RESOURCE : to_tensor_type(tensor.type.dtype);
  return schema::CreateTensorDirect(out, &shape, type, tensor.buffer, name.c_str(), quantization, tensor.is_variable, 0,
                                    tensor.type.is_static() ? nullptr : &signature);
}

Offset<schema::Operator> Draft::finish_operator(const DraftOperator& op) {
  const auto [entry, is_new] = code_indices_.try_emplace({op.code, op.version, op.custom_name}, codes_.size());
  if (is_new) {
    const auto short_code = static_cast<int8_t>(std::min(op.code, schema::Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES));
    codes_.push_back(schema::CreateOperatorCodeDirect(
        out, short_code, op.custom_name.empty() ? nullptr : op.custom_name.c_str(), op.version, op.code));
  }
  const std::vector<int32_t> inputs = positions_of(op.inputs);
  const std::vector<int32_t> outputs = positions_of(op.outputs);
  const std::vector<int32_t> intermediates = positions_of(op.intermediates);
  const std::vector<uint8_t> custom(op.custom_options.begin(), op.custom_options.end());
  return schema::CreateOperatorDirect(
      out, entry->second, &inputs, &outputs, op.options.type, op.options.table, custom.empty() ? nullptr : &custom,
      intermediates.empty() ? nullptr : &intermediates, 0, 0, op.more_options_type, op.more_options);
}

Offset<schema::Signature> Draft::finish_signature(const writing::NamedEntry& entry) {
  const auto aliases = [&](const writing::NamedEntry::Ports& ports, const Handles& handles) {
    std::vector<Offset<schema::Alias>> list;
    for (const auto& [name, position] : ports)
      list.push_back(schema::CreateAliasDirect(out, name.c_str(), tensors[handles[position]].position));
    return list;
  };
  const auto inputs = aliases(entry.inputs, subgraphs[entry.graph].inputs);
  const auto outputs = aliases(entry.outputs, subgraphs[entry.graph].outputs);
  return schema::CreateSignatureDirect(out, &inputs, &outputs, entry.name.c_str(), entry.graph);
}

std::string Draft::finish(const writing::Program& program, const std::vector<writing::NamedEntry>& entries,
                          const std::vector<std::string>& names) {
  std::vector<Offset<schema::Subgraph>> finished;
  for (const DraftSubgraph& subgraph : subgraphs) {
    std::vector<Offset<schema::Tensor>> its_tensors;
    for (const Handle handle : subgraph.tensors) its_tensors.push_back(finish_tensor(handle, names[handle]));
    std::vector<Offset<schema::Operator>> operators;
    for (const DraftOperator& op : subgraph.operators) operators.push_back(finish_operator(op));
    const std::vector<int32_t> inputs = positions_of(subgraph.inputs);
    const std::vector<int32_t> outputs = positions_of(subgraph.outputs);
    finished.push_back(
        schema::CreateSubgraphDirect(out, &its_tensors, &inputs, &outputs, &operators, subgraph.name.c_str()));
  }
  std::vector<Offset<schema::Signature>> signatures;
  for (const writing::NamedEntry& entry : entries) signatures.push_back(finish_signature(entry));
  std::vector<Offset<schema::Metadata>> metadata;
  for (const auto& [key, value] : program.properties)
    metadata.push_back(schema::CreateMetadataDirect(out, key.c_str(), add_buffer(value)));

  const bool is_circle = program.options.format == "circle";
  const std::string description(program.source.about.description);
  out.Finish(schema::CreateModelDirect(out, is_circle ? 0 : kSchemaVersion, &codes_, &finished, description.c_str(),
                                       &buffers_, &metadata, &signatures),
             is_circle ? kCircleIdentifier : schema::ModelIdentifier());
  std::string bytes(reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize());
  append_archive(program.source.hints.archive.text(), bytes);
  return bytes;
}

}  // namespace tercel::formats::tflite
