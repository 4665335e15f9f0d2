#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "ir/op.h"

namespace tercel::ir {

// The elements of a constant: stored, usually in the mapped file, or derived from other constants on demand.
//
// Weights reach their kernel through casts, transposes and folded normalisations. Keeping the recipe instead of the
// result means that the packed form is the only copy that stays in memory.
class Constant {
 public:
  using Ptr = std::shared_ptr<const Constant>;

  // `bytes` are little-endian elements at any alignment. Throws unless they fill the static `type` exactly.
  static Ptr stored(TensorType type, Bytes bytes);
  static Ptr stored(const Tensor& tensor);
  // The only result of `op`, which is of `type`. Absent operands are null.
  static Ptr derived(TensorType type, Op op, std::vector<Ptr> operands);

  const TensorType& type() const { return type_; }

  // A view of stored elements, or newly computed ones.
  Tensor load() const;

 private:
  explicit Constant(TensorType type) : type_(std::move(type)) {}

  TensorType type_;
  Bytes bytes_;
  std::optional<Op> op_;
  std::vector<Ptr> operands_;
  int steps_ = 0;  // Operators that `load` evaluates.
};

}  // namespace tercel::ir
