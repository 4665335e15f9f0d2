#include "formats/onnx/scope.h"

#include "base/check.h"
#include "formats/onnx/tensors.h"

namespace tercel::formats::onnx {

void Scope::add(std::string_view name, Entry entry) {
  if (!entries_.emplace(name, entry).second) invalid("the name ", in_quotes(name), " is defined twice");
}

void Scope::define(std::string_view name, ir::ValueId value) {
  add(name, {.value = value});
  builder_.name(value, name);
}

void Scope::define_initializer(const proto::Tensor& tensor) { add(tensor.name, {.initializer = &tensor}); }

bool Scope::is_initializer(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.initializer != nullptr;
}

bool Scope::is_lost(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.value == ir::kNoValue && found->second.initializer == nullptr;
}

ir::ValueId Scope::value(std::string_view name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) invalid("nothing defines ", in_quotes(name));
  Entry& entry = found->second;
  if (entry.value == ir::kNoValue && entry.initializer != nullptr) {
    entry.value = constant(*entry.initializer);
    builder_.name(entry.value, name);
  }
  return entry.value;
}

ir::ValueId Scope::unpacked_value(std::string_view name) {
  const proto::Tensor* tensor = is_initializer(name) ? entries_.at(name).initializer : nullptr;
  if (tensor == nullptr || !is_packed_integer(tensor->data_type)) return value(name);
  const ir::ValueId unpacked =
      builder_.constant(in_context("the tensor " + in_quotes(name), [&] { return unpack(*tensor, file_); }));
  builder_.name(unpacked, name);
  return unpacked;
}

const Quantized* Scope::dequantized_from(ir::ValueId real) const {
  const auto found = dequantized_.find(real);
  return found != dequantized_.end() ? &found->second : nullptr;
}

ir::ValueId Scope::constant(const proto::Tensor& tensor) {
  try {
    return builder_.constant(to_constant(tensor, file_));
  } catch (const Error& error) {
    // Refusals are counted by their reason, which a name would make unique.
    if (error.kind() == ErrorKind::kUnsupported || tensor.name.empty()) throw;
    fail(error.kind(), "the tensor ", in_quotes(tensor.name), ": ", error.what());
  }
}

}  // namespace tercel::formats::onnx
