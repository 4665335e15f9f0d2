// Operators that have come through the IR whole.
#include "formats/tflite/portable.h"
#include "formats/tflite/quantization.h"
#include "formats/tflite/writer/nodes.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using flatbuffers::Offset;

// A table of scalars: its bytes, and before them those of its vtable.
Offset<void> copy_table(flatbuffers::FlatBufferBuilder& out, const void* source, const File& file) {
  constexpr size_t kTableAlignment = 8;
  const auto* const table = static_cast<const uint8_t*>(source);
  const uint8_t* const vtable = static_cast<const flatbuffers::Table*>(source)->GetVTable();
  const size_t vtable_size = flatbuffers::ReadScalar<uint16_t>(vtable);
  require(vtable_size >= 2 * sizeof(uint16_t), "its options are corrupt");
  const size_t size = flatbuffers::ReadScalar<uint16_t>(vtable + sizeof(uint16_t));
  const std::span<const std::byte> all = file.bytes().data;
  const size_t place = reinterpret_cast<const std::byte*>(table) - all.data();
  require(size >= sizeof(int32_t) && size <= all.size() - place, "its options are corrupt");

  out.PreAlign(size + place % kTableAlignment, kTableAlignment);
  out.PushBytes(table + sizeof(int32_t), size - sizeof(int32_t));
  const Offset<void> copy(out.PushElement(static_cast<int32_t>(vtable_size)));
  out.PushBytes(vtable, vtable_size);
  return copy;
}

Options copy_options(flatbuffers::FlatBufferBuilder& out, const schema::Operator& op, const File& file) {
  const auto copy_list = [&](const auto* list) {
    return out.CreateVector(std::vector(items(list).begin(), items(list).end()));
  };
  // The verifier has not looked at a table that has no type.
  if (op.options() == nullptr || op.options_type() == schema::Options::NONE) return {};
  if (const auto* const table = op.options_as_ReshapeOptions())
    return schema::CreateReshapeOptions(out, copy_list(table->new_shape()));
  if (const auto* const table = op.options_as_SqueezeOptions())
    return schema::CreateSqueezeOptions(out, copy_list(table->squeeze_dims()));
  if (const auto* const table = op.options_as_BucketizeOptions())
    return schema::CreateBucketizeOptions(out, copy_list(table->boundaries()));
  // The schema leaves out the tables that have nothing to say.
  const bool is_known = *schema::EnumNameOptions(op.options_type()) != '\0';
  return {op.options_type(),
          is_known ? copy_table(out, op.options(), file) : Offset<void>(out.EndTable(out.StartTable()))};
}

// One that no operator computes: state, or the mere quantization of an inner result.
Handle copy_tensor(NodeWriter& w, const schema::Tensor& tensor) {
  const auto& shape = items(tensor.shape());
  const Handle copy = w.tensor({to_dtype(tensor.type()), Dims(shape.begin(), shape.end())});
  w.draft.tensors[copy].is_variable = tensor.is_variable();
  w.draft.quantization_of(copy) = read_quantization(tensor, DType::kInt32);
  w.suggest_name(copy, std::string(view(tensor.name())));
  return copy;
}

}  // namespace

Handles write_verbatim(NodeWriter& w, Site& site) {
  const Verbatim& verbatim = *site.as<Verbatim>();
  const File& file = verbatim.file;
  const schema::Operator& op = *verbatim.op;
  const auto& tensors = *verbatim.subgraph->tensors();
  const OperatorKind kind = file.kind_of(op);
  DraftOperator copy{.code = kind.code,
                     .options = copy_options(w.out, op, file),
                     .version = file.root().operator_codes()->Get(op.opcode_index())->version(),
                     .custom_name = std::string(kind.custom_name),
                     .custom_options = std::string(file.custom_options_of(op).text())};
  if (const auto* const table = op.more_options_as_ReduceWindowOptions()) {
    copy.more_options_type = op.more_options_type();
    copy.more_options = copy_table(w.out, table, file);
  }

  for (const int32_t index : items(op.inputs())) {
    const size_t position = copy.inputs.size();
    Handle& input = copy.inputs.emplace_back(kNoHandle);
    if (site.has(position)) {
      input = w.with_meaning(w.exact(site, position), site[position].dtype(),
                             read_quantization(*tensors[index], site[position].dtype()));
      w.draft.tensors[input].is_variable |= tensors[index]->is_variable();
    } else if (index != kAbsent) {
      const auto [variable, is_new] = w.variables.try_emplace({w.subgraph, tensors[index]});
      input = is_new ? variable->second = copy_tensor(w, *tensors[index]) : variable->second;
    }
  }
  for (const int32_t index : items(op.intermediates()))
    copy.intermediates.push_back(index == kAbsent ? kNoHandle : copy_tensor(w, *tensors[index]));
  for (const int32_t index : items(op.outputs())) {
    const TensorType& type = site.result(copy.outputs.size()).type;
    w.draft.quantization_of(copy.outputs.emplace_back(w.tensor(type))) = read_quantization(*tensors[index], type.dtype);
  }
  return w.subgraph->operators.emplace_back(std::move(copy)).outputs;
}

}  // namespace tercel::formats::tflite
