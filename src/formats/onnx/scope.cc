#include "formats/onnx/scope.h"

#include "base/check.h"
#include "ir/compose.h"

namespace tercel::formats::onnx {

ir::ValueId Level::import(const Level& owner, ir::ValueId value) {
  if (&owner == this) return value;
  const ir::ValueId outside = outer_->import(owner, value);
  const ir::ValueId inside = nested_->capture(outside);
  if (const auto found = outer_->dequantized.find(outside); found != outer_->dequantized.end()) {
    const Quantized& from = found->second;
    dequantized[inside] = {nested_->capture(from.values), nested_->capture(from.scale), nested_->capture(from.zero),
                           from.axis};
  }
  return inside;
}

ir::ValueId Level::run_counter() {
  if (counts_runs()) return run_counter_;
  run_counter_ = outer_ != nullptr ? nested_->capture(outer_->run_counter()) : b.input("runs", {DType::kInt64});
  if (iteration_ != ir::kNoValue) {
    constexpr double kStride = 16'777'259;  // More than a loop has iterations, and odd, so that no bits are lost.
    run_counter_ =
        ir::binary(b, BinaryKind::kAdd, ir::binary_scalar(b, BinaryKind::kMul, run_counter_, kStride), iteration_);
  }
  return run_counter_;
}

void Scope::add(std::string_view name, Entry entry) {
  if (!entries_.add(name, entry)) invalid("the name ", in_quotes(name), " is defined twice");
}

Scope::Found Scope::find(std::string_view name) {
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (Entry* const entry = scope->entries_.find(name)) return {scope, entry};
  }
  return {};
}

void Scope::define(std::string_view name, ir::ValueId value) {
  add(name, {.value = value});
  level_.b.name(value, name);
}

void Scope::define_initializer(const proto::Tensor& tensor) { add(tensor.name, {.initializer = &tensor}); }

bool Scope::is_initializer(std::string_view name) {
  const Entry* entry = find(name).entry;
  return entry != nullptr && entry->initializer != nullptr;
}

bool Scope::is_lost(std::string_view name) {
  const Entry* entry = find(name).entry;
  return entry != nullptr && entry->value == ir::kNoValue && entry->initializer == nullptr && !entry->is_absent;
}

bool Scope::is_absent(std::string_view name) {
  const Entry* entry = find(name).entry;
  return entry != nullptr && entry->is_absent;
}

ir::ValueId Scope::value(std::string_view name) {
  const auto [owner, entry] = find(name);
  if (entry == nullptr || entry->is_absent) invalid("nothing defines ", in_quotes(name));
  if (entry->value == ir::kNoValue && entry->initializer != nullptr) {
    entry->value = owner->constant(*entry->initializer);
    owner->level_.b.name(entry->value, name);
  }
  return level_.import(owner->level_, entry->value);
}

ir::ValueId Scope::unpacked_value(std::string_view name) {
  const proto::Tensor* tensor = is_initializer(name) ? find(name).entry->initializer : nullptr;
  if (tensor == nullptr || !is_packed_integer(tensor->data_type)) return value(name);
  const ir::ValueId unpacked = level_.b.constant(constants_.unpacked(*tensor));
  level_.b.name(unpacked, name);
  return unpacked;
}

const Quantized* Scope::dequantized_from(ir::ValueId real) const {
  const auto found = level_.dequantized.find(real);
  return found != level_.dequantized.end() ? &found->second : nullptr;
}

}  // namespace tercel::formats::onnx
