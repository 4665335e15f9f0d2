#include "ir/constant.h"

#include "base/check.h"
#include "base/mapping.h"
#include "ir/ops/shape.h"

namespace tercel::ir {
namespace {

// Longer recipes are evaluated at once, which bounds both the recursion and the work that is repeated.
constexpr int kMaxSteps = 32;

// Weights are read once, to be packed. After that the file's copy needn't stay in memory.
class Reading {
 public:
  explicit Reading(Bytes bytes) : bytes_(std::move(bytes)) {}
  ~Reading() { release_pages(bytes_); }

 private:
  Bytes bytes_;
};

Bytes bytes_of(const Tensor& tensor) {
  return {{static_cast<const std::byte*>(tensor.data()), tensor.byte_size()}, std::make_shared<Tensor>(tensor)};
}

}  // namespace

Constant::Ptr Constant::stored(TensorType type, Bytes bytes) {
  require(type.is_static(), "a constant has the open shape ", type.dims);
  require(static_cast<int64_t>(bytes.data.size()) == type.byte_size(), "a constant of type ", type, " needs ",
          type.byte_size(), " bytes, but has ", bytes.data.size());
  Constant constant(std::move(type));
  constant.bytes_ = std::move(bytes);
  return std::make_shared<Constant>(std::move(constant));
}

Constant::Ptr Constant::stored(const Tensor& tensor) { return stored(type_of(tensor), bytes_of(tensor)); }

Constant::Ptr Constant::derived(TensorType type, Op op, std::vector<Ptr> operands) {
  Constant constant(std::move(type));
  constant.op_ = std::move(op);
  constant.operands_ = std::move(operands);
  constant.steps_ = 1;
  for (const Ptr& operand : constant.operands_) constant.steps_ += operand ? operand->steps_ : 0;
  if (constant.steps_ > kMaxSteps) return stored(constant.type_, bytes_of(constant.load()));
  return std::make_shared<Constant>(std::move(constant));
}

Tensor Constant::load() const {
  if (!op_) return Tensor::view(type_.dtype, type_.shape(), bytes_.data.data(), std::make_shared<Reading>(bytes_));
  if (op_->is<Reshape>()) {
    const Bytes bytes = bytes_of(operands_[0]->load());
    return Tensor::view(type_.dtype, type_.shape(), bytes.data.data(), bytes.owner);
  }
  std::vector<Value> values(operands_.size());
  std::vector<const Value*> present(operands_.size());
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (!operands_[i]) continue;
    values[i] = {.type = operands_[i]->type_, .known = operands_[i]->load()};
    present[i] = &values[i];
  }
  return evaluate(*op_, Operands(present))[0];
}

}  // namespace tercel::ir
