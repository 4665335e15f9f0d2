#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/type.h"

namespace tercel::ir {

class Constant;

// Contents are tracked for tensors up to this size: enough for shapes, axes, paddings and scalars.
inline constexpr int64_t kMaxTrackedElements = 64;

// A tensor in a graph, and all that is known of it before a run.
struct Value {
  std::string name;  // From the source file; may be empty or repeated.
  TensorType type;
  std::shared_ptr<const Constant> constant;  // Set if it is a constant, which no node produces.

  // The contents of a small tensor, where they follow from constants and dimensions. Shape rules need them, and so
  // readers can ask for them without folding anything.
  Tensor known;
  // Or, for integers, the part of them that does: [batch, 3, ?].
  Dims partly_known;

  // What the source file says that the integers stand for. Like the name, it is there for callers and writers, and
  // passes don't keep it: operators carry their own arithmetic.
  std::shared_ptr<const Quantization> quantization;

  DType dtype() const { return type.dtype; }
  const Dims& dims() const { return type.dims; }
  int rank() const { return type.rank(); }

  // The elements of a short integer list, as far as they are known. Throws if it is not one.
  Dims elements() const;
  // All elements, if they are known.
  std::optional<std::vector<int64_t>> integers() const;
  // The element of a tensor that has just one, if it is known.
  std::optional<double> scalar() const;
};

bool is_tracked(const TensorType& type);

// The operands of a node, as its shape rule sees them. An optional one that is absent is null.
class Operands {
 public:
  explicit Operands(std::vector<const Value*> values) : values_(std::move(values)) {}

  size_t size() const { return values_.size(); }
  bool has(size_t index) const { return index < size() && values_[index] != nullptr; }
  // Throws if the operand is absent.
  const Value& operator[](size_t index) const;

  // Throws if there are more than `count`.
  void expect_at_most(size_t count) const;
  // Throws unless the operands that are present among [first, last) have one element type.
  void expect_same_dtype(size_t first, size_t last) const;

 private:
  std::vector<const Value*> values_;
};

}  // namespace tercel::ir
