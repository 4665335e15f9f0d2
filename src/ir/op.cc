#include "ir/op.h"

#include "base/check.h"
#include "base/limits.h"
#include "base/tensor_access.h"

namespace tercel::ir {
namespace {

// Weights and inputs may be of any size, so only growth beyond them is held to the limit.
void check_growth(const TensorType& result, const Operands& in) {
  if (!result.is_static() || result.byte_size() <= limit(Limit::kTensorBytes)) return;
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i) && (!in[i].type.is_static() || in[i].type.size() >= result.size())) return;
  }
  refuse_over(Limit::kTensorBytes, text("the result would be ", result, " of ", result.byte_size(), " bytes"));
}

}  // namespace

std::vector<TensorType> Op::infer(const Operands& in) const {
  std::vector<TensorType> types = held_->infer(in);
  for (const TensorType& type : types) {
    check_type(type);
    check_growth(type, in);
  }
  return types;
}

void Op::evaluate(std::span<const View> inputs, std::span<const View> outputs, Workspace& workspace) const {
  if (std::all_of(outputs.begin(), outputs.end(), [](const View& output) { return output.size() == 0; })) return;
  Call call(inputs, outputs, workspace);
  held_->evaluate(call);
  call.finish();
}

std::vector<Tensor> Op::run(std::span<const Tensor> operands, std::span<const TensorType> expected,
                            const RunGraph& run_graph) const {
  std::vector<Tensor> results = held_->run(operands, run_graph);
  if (results.size() != expected.size())
    fail(ErrorKind::kInvalidInput, "expected ", expected.size(), " results, got ", results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (fits(results[i], expected[i])) continue;
    fail(ErrorKind::kInvalidInput, "expected ", expected[i], " as result ", i, ", got ",
         results[i] ? to_text(type_of(results[i])) : "a null tensor");
  }
  return results;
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
