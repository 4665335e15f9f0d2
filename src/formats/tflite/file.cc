#include "formats/tflite/file.h"

#include <algorithm>

#include "base/check.h"

namespace tercel::formats::tflite {
namespace {

// Many tables may point to one list or name, so a small file can describe an enormous graph. In a real one they add up
// to less than the file's size.
constexpr uint64_t kMaxExpansion = 16;

void check_index(int64_t index, size_t count, std::string_view what) {
  require(index >= 0 && index < static_cast<int64_t>(count), "it refers to ", what, " ", index, ", but has ", count);
}

size_t scale_count(const schema::Tensor& tensor) {
  return tensor.quantization() != nullptr ? items(tensor.quantization()->scale()).size() : 0;
}

}  // namespace

std::string OperatorKind::name() const {
  return code == schema::Builtin::CUSTOM && !custom_name.empty() ? printable(abbreviated(custom_name)) : to_text(code);
}

File::File(Bytes bytes) : bytes_(std::move(bytes)) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes_.data.data());
  in_context("the TFLite file is truncated or corrupt", [&] {
    flatbuffers::Verifier verifier(start, std::min<size_t>(bytes_.data.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    require(verifier.VerifyBuffer<schema::Model>(nullptr), "its tables don't fit together in its ", bytes_.data.size(),
            " bytes");
    model_ = schema::GetModel(start);
    check_structure();
  });
  if (is_circle()) {
    // Its writers give no version, or TFLite's.
    for (const schema::Subgraph* subgraph : *model_->subgraphs()) {
      if (subgraph->channels_first()) unsupported("Circle's data format CHANNELS_FIRST is not supported");
    }
  } else if (model_->version() != kSchemaVersion) {
    unsupported("expected version ", kSchemaVersion, " of the TFLite format, got version ", model_->version());
  }
}

bool File::is_circle() const { return flatbuffers::BufferHasIdentifier(bytes_.data.data(), kCircleIdentifier); }

void File::check_structure() const {
  require(items(model_->subgraphs()).size() > 0, "it has no subgraph");
  for (const schema::Buffer* buffer : items(model_->buffers())) {
    locate(buffer->data(), buffer->offset(), buffer->size());
  }
  uint64_t allowance = kMaxExpansion * bytes_.data.size();
  for (const schema::Subgraph* subgraph : *model_->subgraphs()) check_subgraph(*subgraph, allowance);
  for (const schema::Signature* signature : signatures()) {
    subgraph(signature->subgraph_index());
    uint64_t length = view(signature->key()).size();
    for (const auto* aliases : {signature->inputs(), signature->outputs()}) {
      for (const schema::Alias* alias : items(aliases)) length += 1 + view(alias->name()).size();
    }
    require(length <= allowance, "its lists and names overlap");
    allowance -= length;
  }
}

const schema::Subgraph& File::subgraph(int64_t index) const {
  check_index(index, model_->subgraphs()->size(), "subgraph");
  return *model_->subgraphs()->Get(index);
}

std::vector<const schema::Subgraph*> File::callees_of(const schema::Operator& op) const {
  const auto present = [](const auto* options) {
    require(options != nullptr, "it has no options");
    return options;
  };
  switch (kind_of(op).code) {
    using enum schema::Builtin;
    case IF: {
      const auto* options = present(op.options_as_IfOptions());
      return {&subgraph(options->then_subgraph_index()), &subgraph(options->else_subgraph_index())};
    }
    case WHILE: {
      const auto* options = present(op.options_as_WhileOptions());
      return {&subgraph(options->cond_subgraph_index()), &subgraph(options->body_subgraph_index())};
    }
    case CALL_ONCE: return {&subgraph(present(op.options_as_CallOnceOptions())->init_subgraph_index())};
    case STABLEHLO_COMPOSITE:
      return {&subgraph(present(op.more_options_as_CompositeOptions())->decomposition_subgraph_index())};
    default: return {};
  }
}

void File::check_subgraph(const schema::Subgraph& subgraph, uint64_t& allowance) const {
  const auto& tensors = items(subgraph.tensors());
  const auto spend = [&](uint64_t length) {
    require(length <= allowance, "its lists and names overlap");
    allowance -= length;
  };
  const auto check_port = [&](int32_t index) {
    check_index(index, tensors.size(), "tensor");
    spend(1 + view(tensors[index]->name()).size() + scale_count(*tensors[index]));
  };
  const auto check_operand = [&](int32_t index) {
    check_index(index, tensors.size(), "tensor");
    spend(scale_count(*tensors[index]));
  };

  for (const schema::Tensor* tensor : tensors) {
    if (tensor->buffer() != 0) check_index(tensor->buffer(), items(model_->buffers()).size(), "buffer");
    spend(view(tensor->name()).size());
  }
  for (const int32_t index : items(subgraph.inputs())) check_port(index);
  for (const int32_t index : items(subgraph.outputs())) check_port(index);
  for (const schema::Operator* op : items(subgraph.operators())) {
    check_index(op->opcode_index(), items(model_->operator_codes()).size(), "operator code");
    custom_options_of(*op);
    spend(sizeof(int32_t) * (items(op->inputs()).size() + items(op->outputs()).size()));
    for (const int32_t index : items(op->inputs())) {
      if (index != kAbsent) check_operand(index);
    }
    for (const int32_t index : items(op->outputs())) check_operand(index);
    spend(sizeof(int32_t) * items(op->intermediates()).size());
    for (const int32_t index : items(op->intermediates())) {
      if (index != kAbsent) check_operand(index);
    }
  }
}

Bytes File::locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
  if (offset <= 1) return bytes_.part(bytes_of(inside));
  const size_t file_size = bytes_.data.size();
  require(offset <= file_size && size <= file_size - offset, "it refers to ", size, " bytes at offset ", offset,
          ", but ends at ", file_size);
  return bytes_.part(bytes_.data.subspan(offset, size));
}

OperatorKind File::kind_of(const schema::Operator& op) const {
  const schema::OperatorCode& code = *model_->operator_codes()->Get(op.opcode_index());
  const auto [least, greatest] =
      std::minmax({code.builtin_code(), static_cast<schema::Builtin>(code.deprecated_builtin_code())});
  return {is_circle() && least < schema::Builtin::ADD ? least : greatest, view(code.custom_code())};
}

Bytes File::contents_of(const schema::Tensor& tensor) const {
  if (tensor.buffer() == 0) return {};
  const schema::Buffer& buffer = *model_->buffers()->Get(tensor.buffer());
  return locate(buffer.data(), buffer.offset(), buffer.size());
}

Bytes File::contents_of(const schema::Metadata& entry) const {
  if (entry.buffer() >= items(model_->buffers()).size()) return {};
  const schema::Buffer& buffer = *model_->buffers()->Get(entry.buffer());
  return locate(buffer.data(), buffer.offset(), buffer.size());
}

Bytes File::metadata(std::string_view name) const {
  for (const schema::Metadata* entry : items(model_->metadata())) {
    if (view(entry->name()) == name) return contents_of(*entry);
  }
  return {};
}

Bytes File::custom_options_of(const schema::Operator& op) const {
  return locate(op.custom_options(), op.large_custom_options_offset(), op.large_custom_options_size());
}

}  // namespace tercel::formats::tflite
