#include "runtime/executor.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "base/tensor_access.h"
#include "passes/optimize.h"

namespace tercel::runtime {
namespace {

constexpr size_t kMaxPlans = 64;

bool has_type(const Tensor& tensor, const ir::TensorType& type) {
  const std::span<const int64_t> shape = tensor.shape();
  return tensor.dtype() == type.dtype && std::equal(shape.begin(), shape.end(), type.dims.begin(), type.dims.end(),
                                                    [](int64_t size, const ir::Dim& dim) { return dim.is(size); });
}

Tensor reuse_or_allocate(std::array<Tensor, 2>& spares, const ir::TensorType& type) {
  for (const Tensor& spare : spares) {
    if (spare && TensorAccess::is_only_handle(spare) && has_type(spare, type)) return spare;
  }
  spares[1] = std::move(spares[0]);
  spares[0] = TensorAccess::uninitialized(type.dtype, type.shape());
  return spares[0];
}

}  // namespace

PreparedModel::PreparedModel(const ir::Graph& graph) : stage(std::make_shared<plan::Stage>(passes::optimize(graph))) {}

bool Executor::Plan::suits(const plan::Stage& other_stage, std::span<const Tensor> tensors) const {
  return stage.get() == &other_stage &&
         std::equal(inputs.begin(), inputs.end(), tensors.begin(), [](const ir::Value& input, const Tensor& tensor) {
           return has_type(tensor, input.type) &&
                  (!input.known || std::memcmp(input.known.data(), tensor.data(), tensor.byte_size()) == 0);
         });
}

const std::vector<Tensor>& Executor::run(std::span<const Tensor> inputs, Profile* profile) {
  // The inputs may be the last results themselves.
  operands_.assign(inputs.begin(), inputs.end());
  results_.clear();
  try {
    std::shared_ptr<const plan::Stage> stage = model_.stage;
    for (size_t depth = 0; stage; ++depth) {
      if (depth > 0) operands_.assign(results_.begin(), results_.end());
      if (depth == spares_.size()) spares_.emplace_back();
      const Plan& plan = plan_for(stage, operands_);
      make_results(plan.program->graph(), spares_[depth]);
      plan.program->run(machine_, operands_, results_, profile);
      stage = plan.rest;
    }
  } catch (...) {
    operands_.clear();
    results_.clear();
    throw;
  }
  operands_.clear();
  return results_;
}

Executor::Plan& Executor::plan_for(const std::shared_ptr<const plan::Stage>& stage, std::span<const Tensor> inputs) {
  const auto found =
      std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) { return plan.suits(*stage, inputs); });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }

  Plan plan{.stage = stage};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& declared = stage->graph[stage->graph.inputs[i].value].type;
    plan.inputs.push_back({.type = declared.with_dims(ir::to_dims(inputs[i].shape())),
                           .known = stage->pinned[i] ? copy_of(inputs[i]) : Tensor()});
  }
  plan::Cut cut = plan::cut_at_unknown_shapes(passes::specialize(stage->graph, plan.inputs));
  if (cut.rest && cut.known.nodes.empty() && cut.rest->graph.nodes.size() >= stage->graph.nodes.size()) {
    unsupported(cut.rest->graph.nodes.front().origin, ": the shape of its result can't be told from its operands");
  }
  plan.rest = std::move(cut.rest);
  plan.program = std::make_unique<Program>(std::move(cut.known), machine_.workers.count());
  plan.program->pack_weights(model_.weights, machine_.workers);

  if (plans_.size() == kMaxPlans) plans_.pop_back();
  return plans_.emplace_front(std::move(plan));
}

void Executor::make_results(const ir::Graph& graph, Spares& spares) {
  results_.clear();
  spares.resize(graph.outputs.size());
  for (size_t i = 0; i < spares.size(); ++i) {
    results_.push_back(reuse_or_allocate(spares[i], graph[graph.outputs[i].value].type));
  }
}

}  // namespace tercel::runtime
