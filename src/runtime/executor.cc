#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/check.h"
#include "base/tensor_access.h"
#include "passes/optimize.h"

namespace tercel::runtime {
namespace {

// Enough for a loop whose shapes change with each of a hundred iterations.
constexpr size_t kMaxPlans = 256;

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

bool Executor::Plan::suits(const plan::Stage& other_stage, std::span<const Tensor> tensors) const {
  return stage.get() == &other_stage &&
         std::equal(inputs.begin(), inputs.end(), tensors.begin(), [](const ir::Value& input, const Tensor& tensor) {
           return has_type(tensor, input.type) &&
                  (!input.known || std::memcmp(input.known.data(), tensor.data(), tensor.byte_size()) == 0);
         });
}

const std::vector<Tensor>& Executor::run(const ir::GraphPtr& graph, std::span<const Tensor> inputs, Profile* profile) {
  Frame& frame = frames_[graph.get()];
  if (!frame.first_stage) frame.first_stage = std::make_shared<plan::Stage>(graph);
  // The inputs may be the last results themselves.
  frame.operands.assign(inputs.begin(), inputs.end());
  try {
    run_stages(frame, profile);
  } catch (...) {
    frame.operands.clear();
    frame.results.clear();
    throw;
  }
  frame.operands.clear();
  return frame.results;
}

void Executor::run_stages(Frame& frame, Profile* profile) {
  StagePtr stage = frame.first_stage;
  for (size_t depth = 0;; ++depth) {
    const Plan& plan = plan_for(stage, frame.operands);
    const ir::Graph& graph = plan.program->graph();
    if (depth == frame.spares.size()) frame.spares.emplace_back();
    Spares& spares = frame.spares[depth];
    spares.resize(graph.outputs.size());
    frame.results.clear();
    for (size_t i = 0; i < spares.size(); ++i) {
      // What only passes through to the next stage is not copied.
      const int input = plan.rest ? plan.program->input_behind_output(i) : -1;
      frame.results.push_back(input >= 0 ? frame.operands[input]
                                         : reuse_or_allocate(spares[i], graph[graph.outputs[i].value].type));
    }
    plan.program->run(machine_, frame.operands, frame.results, profile);
    if (!plan.rest) return;

    // Copies, since the graphs that an interlude runs may push this plan out of the cache.
    stage = plan.rest;
    const std::shared_ptr<const plan::Interlude> interlude = plan.interlude;
    frame.operands.clear();
    if (interlude) run_interlude(*interlude, frame, profile);
    frame.operands.insert(frame.operands.end(), frame.results.begin(), frame.results.end());
  }
}

// Its results become the first operands.
void Executor::run_interlude(const plan::Interlude& interlude, Frame& frame, Profile* profile) {
  for (const int index : interlude.operands) frame.operands.push_back(index >= 0 ? frame.results[index] : Tensor());
  const auto run_graph = [this, profile](const ir::GraphPtr& graph,
                                         std::span<const Tensor> inputs) -> const std::vector<Tensor>& {
    return run(graph, inputs, profile);
  };
  const auto start = std::chrono::steady_clock::now();
  const size_t first_entry = profile != nullptr ? profile->size() : 0;
  const std::vector<Tensor> results =
      in_context(interlude.origin, [&] { return interlude.op.run(frame.operands, interlude.results, run_graph); });
  frame.operands.assign(results.begin(), results.end());
  if (profile == nullptr || profile->size() > first_entry) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  profile->push_back(
      {interlude.op.describe(), printable(interlude.name), to_text(ir::type_of(results[0])), 0, elapsed.count()});
}

const Executor::Plan& Executor::plan_for(const StagePtr& stage, std::span<const Tensor> inputs) {
  const auto found =
      std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) { return plan.suits(*stage, inputs); });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }

  Plan plan{.stage = stage};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& declared = (*stage->graph)[stage->graph->inputs[i].value].type;
    require(ir::fits(inputs[i], declared), "expected ", declared, ", got ", ir::type_of(inputs[i]));
    plan.inputs.push_back({.type = declared.with_dims(ir::to_dims(inputs[i].shape())),
                           .known = stage->pinned[i] ? copy_of(inputs[i]) : Tensor()});
  }
  plan::Cut cut = plan::cut_at_unknown_shapes(passes::specialize(*stage->graph, plan.inputs));
  if (cut.rest && !cut.interlude && cut.known.nodes.empty() &&
      cut.rest->graph->nodes.size() >= stage->graph->nodes.size()) {
    unsupported(cut.rest->graph->nodes.front().origin, ": the shape of its result can't be told from its operands");
  }
  plan.rest = std::move(cut.rest);
  plan.interlude = std::move(cut.interlude);
  plan.program = std::make_unique<Program>(std::move(cut.known), machine_.workers.count());
  plan.program->pack_weights(weights_, machine_.workers);

  if (plans_.size() == kMaxPlans) plans_.pop_back();
  return plans_.emplace_front(std::move(plan));
}

}  // namespace tercel::runtime
