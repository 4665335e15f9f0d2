#include "ir/op.h"

#include "base/tensor_access.h"

namespace tercel::ir {

std::vector<TensorType> Op::infer(const Operands& in) const {
  std::vector<TensorType> types = held_->infer(in);
  for (const TensorType& type : types) check_type(type);
  return types;
}

void Op::evaluate(std::span<const View> inputs, std::span<const View> outputs, Workspace& workspace) const {
  if (std::all_of(outputs.begin(), outputs.end(), [](const View& output) { return output.size() == 0; })) return;
  Call call(inputs, outputs, workspace);
  held_->evaluate(call);
  call.finish();
}

std::vector<Tensor> evaluate(const Op& op, const Operands& in) {
  std::vector<View> inputs(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i)) inputs[i] = {in[i].type, in[i].known.data()};
  }
  const std::vector<TensorType> types = op.infer(in);
  std::vector<Tensor> results;
  std::vector<View> outputs;
  for (const TensorType& type : types) {
    results.push_back(TensorAccess::uninitialized(type.dtype, type.shape()));
    outputs.emplace_back(type, results.back().data());
  }
  Workspace workspace;
  op.evaluate(inputs, outputs, workspace);
  return results;
}

}  // namespace tercel::ir
