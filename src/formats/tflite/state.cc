#include "formats/tflite/state.h"

#include "base/check.h"

namespace tercel::formats::tflite {

size_t Variables::find(const std::string& key) {
  const auto [entry, is_new] = indices_.try_emplace(key, variables_.size());
  if (is_new) variables_.emplace_back();
  return entry->second;
}

void Variables::declare(size_t index, Tensor initial) {
  variables_[index].type = ir::type_of(initial);
  variables_[index].initial = std::move(initial);
}

bool Variables::admit(size_t index, const ir::TensorType& type) {
  bool opened = false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    ir::Dim& dim = variables_[index].type.dims[axis];
    if (!dim.is_number() || dim.is(type.dims[axis])) continue;
    dim = ir::Dim::unknown();
    opened = true;
  }
  return opened;
}

ir::ValueId State::read(size_t variable) {
  if (const auto found = values_.find(variable); found != values_.end()) return found->second;
  if (outer_ != nullptr) return values_[variable] = nested_->capture(outer_->read(variable));
  inputs_.push_back(variable);
  return values_[variable] = builder_.input(text("variable_", variable), variables_[variable].type);
}

void State::write(size_t variable, ir::ValueId value) {
  const ir::TensorType& type = variables_[variable].type;
  if (builder_[value].dtype() != type.dtype || builder_[value].rank() != type.rank()) {
    unsupported("a variable of ", type, " that becomes ", builder_[value].type);
  }
  if (outer_ == nullptr) read(variable);  // What leaves a graph as state also enters it.
  values_[variable] = value;
  written_.insert(variable);
}

}  // namespace tercel::formats::tflite
