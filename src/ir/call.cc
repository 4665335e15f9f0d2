#include "ir/call.h"

namespace tercel::ir {

Workspace::Block& Call::take(size_t bytes) {
  if (blocks_taken_ == workspace_.blocks_.size()) workspace_.blocks_.emplace_back();
  Workspace::Block& block = workspace_.blocks_[blocks_taken_++];
  block.memory.reserve(bytes);
  block.result = nullptr;
  return block;
}

const void* Call::read_as(const View& view, DType dtype) {
  if (view.dtype() == dtype) return view.data;
  void* const converted = take(view.size() * size_of(dtype)).memory.data();
  convert(view.dtype(), view.data, dtype, converted, view.size());
  return converted;
}

void* Call::write_as(const View& view, DType dtype) {
  if (view.dtype() == dtype) return view.data;
  Workspace::Block& block = take(view.size() * size_of(dtype));
  block.result = &view;
  block.dtype = dtype;
  return block.memory.data();
}

void Call::finish() {
  for (const Workspace::Block& block : std::span(workspace_.blocks_).first(blocks_taken_)) {
    if (const View* result = block.result) {
      convert(block.dtype, block.memory.data(), result->dtype(), result->data, result->size());
    }
  }
}

}  // namespace tercel::ir
