// What a reference kernel is given.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "ir/type.h"

namespace tercel::ir {

// Dense elements that someone else owns. An absent operand has no type.
struct View {
  const TensorType* type = nullptr;
  Shape shape;
  void* data = nullptr;

  View() = default;
  View(const TensorType& static_type, const void* elements)
      : type(&static_type), shape(static_type.shape()), data(const_cast<void*>(elements)) {}

  DType dtype() const { return type->dtype; }
  int rank() const { return shape.rank(); }
  int64_t size() const { return element_count(shape); }
  size_t element_size() const { return size_of(dtype()); }
  std::byte* at(int64_t offset) const { return static_cast<std::byte*>(data) + offset * element_size(); }
};

// The temporaries of reference kernels. It keeps its memory, so that the same calls allocate nothing a second time.
class Workspace {
 private:
  friend class Call;
  struct Block {
    Buffer memory;
    const View* result = nullptr;  // Where the contents go when the kernel is done.
    DType dtype = DType::kFloat32;
  };
  std::vector<Block> blocks_;
};

// One evaluation of an operator. The operands have passed its shape rule, and no result is empty or overlaps them.
// A kernel sees elements in the type that it chooses to compute in; conversions happen here.
class Call {
 public:
  Call(std::span<const View> inputs, std::span<const View> outputs, Workspace& workspace)
      : inputs_(inputs), outputs_(outputs), workspace_(workspace) {}

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index].type != nullptr; }
  const View& input(size_t index) const { return inputs_[index]; }
  const View& output(size_t index = 0) const { return outputs_[index]; }

  // An operand's elements as T; none if it is absent.
  template <class T>
  std::span<const T> read(size_t index) {
    if (!has(index)) return {};
    return {static_cast<const T*>(read_as(inputs_[index], dtype_of<T>())), static_cast<size_t>(inputs_[index].size())};
  }

  // Where to put a result's elements as T.
  template <class T>
  std::span<T> write(size_t index = 0) {
    return {static_cast<T*>(write_as(outputs_[index], dtype_of<T>())), static_cast<size_t>(outputs_[index].size())};
  }

  // Uninitialised, and valid until the kernel returns.
  template <class T>
  std::span<T> temporary(int64_t count) {
    return {take(count * sizeof(T)).memory.template as<T>(), static_cast<size_t>(count)};
  }

  // Converts what `write` handed out to the results' own types.
  void finish();

 private:
  Workspace::Block& take(size_t bytes);
  const void* read_as(const View& view, DType dtype);
  void* write_as(const View& view, DType dtype);

  std::span<const View> inputs_;
  std::span<const View> outputs_;
  Workspace& workspace_;
  size_t blocks_taken_ = 0;
};

}  // namespace tercel::ir
