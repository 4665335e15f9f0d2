#include "train/learner.h"

#include <list>
#include <numeric>

#include "api/model_impl.h"
#include "base/dtype.h"
#include "base/tensor_access.h"
#include "formats/writing/expansions.h"
#include "passes/optimize.h"
#include "runtime/cpus.h"
#include "runtime/program.h"
#include "train/gradient_rules.h"
#include "train/gradients.h"
#include "train/ops.h"
#include "train/optimizer.h"

namespace tercel::train {
namespace {

using namespace ir;

// Enough for a full and a last batch, in training and in validation.
constexpr size_t kMaxPlans = 6;

// Its inputs become those of the new graph. Returns its outputs.
ValueIds add_whole_graph(Builder& b, const Graph& graph) {
  ValueIds inputs;
  for (const Port& port : graph.inputs) inputs.push_back(b.input(port.name, graph[port.value].type));
  return formats::writing::inline_graph(b, graph, inputs);
}

// The graph with only its first output, and these constants as further inputs.
Graph with_weight_inputs(Graph network, const ValueIds& trained) {
  for (const ValueId id : trained) {
    Value& value = network.values[id];
    require(value.constant && value.dtype() == DType::kFloat32, "only float32 constants can be trained, not ",
            value.type);
    value.constant = nullptr;
    network.inputs.push_back({value.name, id});
  }
  network.outputs.resize(1);
  // Building it again forgets what was known of their contents.
  Builder b;
  b.output(network.outputs[0].name, add_whole_graph(b, network)[0]);
  return std::move(b).finish();
}

// (inputs..., targets) -> (the mean loss, the network's output)
Graph with_loss(const Graph& network, Loss loss, const TensorType& target_type) {
  Builder b;
  const Term output(b, add_whole_graph(b, network)[0]);
  const Term targets(b, b.input("targets", target_type));
  const TensorType& type = output.value().type;
  if (!type.is_static()) unsupported("the size of the output depends on the data");
  if (type.rank() == 0 || type.size() == 0)
    fail(ErrorKind::kInvalidInput, "expected a batch of results, but the output is ", type);

  b.set_origin("the loss");
  Term losses = output;
  if (loss == Loss::kCrossEntropy) {
    losses = output.with(b.add(SparseCrossEntropy{}, {reshaped(output, {type.shape()[0], -1}), targets}));
  } else {
    if (target_type.dtype != DType::kFloat32 || target_type.size() != type.size())
      fail(ErrorKind::kInvalidInput, "expected targets like the output, ", type, ", got ", target_type);
    const Term error = output - reshaped(targets, type.shape());
    losses = reshaped(error * error, {-1});
  }
  b.output("loss", losses.mean({0}));
  b.output("output", output);
  return std::move(b).finish();
}

int64_t count_correct(const Tensor& logits, const Tensor& targets) {
  const std::vector<int64_t> labels = to_vector<int64_t>(targets);
  const size_t classes = logits.size() / labels.size();
  int64_t correct = 0;
  for (size_t sample = 0; sample < labels.size(); ++sample) {
    const std::span<const float> row = logits.values<float>().subspan(sample * classes, classes);
    correct += std::ranges::max_element(row) - row.begin() == labels[sample] ? 1 : 0;
  }
  return correct;
}

}  // namespace

struct Learner::Impl {
  // For operands of these types.
  struct Plan {
    std::vector<TensorType> types;
    bool has_gradients;
    std::unique_ptr<runtime::Program> program;
  };

  Graph network;  // Its last inputs are the weights.
  std::vector<size_t> weight_inputs;
  Loss loss;
  Updater updater;
  runtime::Machine machine;
  runtime::WeightCache frozen_weights;
  std::list<Plan> plans;  // The most recently used first.
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;

  Impl(Loss chosen, const Optimizer& optimizer, int threads)
      : loss(chosen), updater(optimizer), machine(std::clamp(threads, 1, runtime::usable_cpus())) {}

  Graph graph_for(const std::vector<TensorType>& types, bool has_gradients) const {
    std::vector<Value> inputs;
    for (const TensorType& type : types) inputs.push_back({.type = type});
    Graph graph =
        with_loss(passes::specialize(network, std::span(inputs).first(inputs.size() - 1)), loss, types.back());
    for (const Node& node : graph.nodes) {
      if (node.op.is_dynamic() || !graph[node.output()].type.is_static())
        unsupported(node.origin, ": what depends on the data for its course or its size can't be trained");
    }
    return passes::specialize(has_gradients ? differentiate(graph, weight_inputs) : graph, inputs);
  }

  runtime::Program& program_for(std::span<const Tensor> operands, bool has_gradients) {
    const auto found = std::ranges::find_if(plans, [&](const Plan& plan) {
      return plan.has_gradients == has_gradients && std::ranges::equal(operands, plan.types, fits);
    });
    if (found != plans.end()) {
      plans.splice(plans.begin(), plans, found);
      return *plans.front().program;
    }
    std::vector<TensorType> types;
    for (const Tensor& operand : operands) types.push_back(type_of(operand));
    auto program = std::make_unique<runtime::Program>(graph_for(types, has_gradients), machine.workers.count());
    program->pack_weights(frozen_weights, machine.workers);
    if (plans.size() == kMaxPlans) plans.pop_back();
    return *plans.emplace_front(Plan{std::move(types), has_gradients, std::move(program)}).program;
  }

  Score run(std::span<const Tensor> inputs, const Tensor& targets, bool has_gradients) {
    const size_t count = network.inputs.size() - weights.size();
    if (inputs.size() != count) fail(ErrorKind::kInvalidInput, "expected ", count, " inputs, got ", inputs.size());
    for (size_t i = 0; i < count; ++i) {
      const Port& port = network.inputs[i];
      if (!fits(inputs[i], network[port.value].type))
        fail(ErrorKind::kInvalidInput, "input ", in_quotes(port.name), ": expected ", network[port.value].type,
             ", got ", type_of(inputs[i]));
    }
    std::vector<Tensor> operands(inputs.begin(), inputs.end());
    operands.insert(operands.end(), weights.begin(), weights.end());
    operands.push_back(targets);

    runtime::Program& program = blaming_inputs("the data doesn't fit the network", [&]() -> runtime::Program& {
      return program_for(operands, has_gradients);
    });
    std::vector<Tensor> results;
    for (const Port& port : std::span(program.graph().outputs).first(2))
      results.push_back(TensorAccess::uninitialized(DType::kFloat32, program.graph()[port.value].type.shape()));
    while (has_gradients && gradients.size() < weights.size())
      gradients.emplace_back(DType::kFloat32, weights[gradients.size()].shape());
    if (has_gradients) results.insert(results.end(), gradients.begin(), gradients.end());
    program.run(machine, operands, results, nullptr);
    return {results[0].values<float>()[0], loss == Loss::kCrossEntropy ? count_correct(results[1], targets) : 0};
  }
};

Learner::Learner(Graph network, const ValueIds& trained, Loss loss, const Optimizer& optimizer, int threads)
    : impl_(std::make_unique<Impl>(loss, optimizer, threads)) {
  const Value& output = network[network.outputs.at(0).value];
  if (output.dtype() != DType::kFloat32)
    unsupported("the output is ", output.dtype(), ", and only float32 can be trained");
  for (const ValueId id : trained) {
    impl_->weight_inputs.push_back(network.inputs.size() + impl_->weights.size());
    impl_->weights.push_back(copy_of(network[id].constant->load()));
  }
  impl_->network = passes::optimize(with_weight_inputs(std::move(network), trained));
  expect_gradients(impl_->network, impl_->weight_inputs);
}

Learner::Learner(Learner&&) noexcept = default;
Learner& Learner::operator=(Learner&&) noexcept = default;
Learner::~Learner() = default;

Score Learner::step(std::span<const Tensor> inputs, const Tensor& targets) {
  const Score before = impl_->run(inputs, targets, true);
  if (std::isfinite(before.loss)) impl_->updater.apply(impl_->weights, impl_->gradients, impl_->machine.workers);
  return before;
}

Score Learner::score(std::span<const Tensor> inputs, const Tensor& targets) {
  return impl_->run(inputs, targets, false);
}

std::vector<Tensor> Learner::gradients(std::span<const Tensor> inputs, const Tensor& targets, Score& score) {
  score = impl_->run(inputs, targets, true);
  return std::exchange(impl_->gradients, {});
}

void Learner::set_learning_rate(float rate) { impl_->updater.optimizer.learning_rate = rate; }

const std::vector<Tensor>& Learner::weights() const { return impl_->weights; }

Graph with_weights(const Graph& network, const ValueIds& constants, std::span<const Tensor> weights) {
  Graph changed = network;
  for (size_t i = 0; i < constants.size(); ++i) changed.values[constants[i]].constant = Constant::stored(weights[i]);
  // Building it again derives anew what is known of small values.
  Builder b;
  const ValueIds outputs = add_whole_graph(b, changed);
  for (size_t i = 0; i < outputs.size(); ++i) b.output(changed.outputs[i].name, outputs[i]);
  return std::move(b).finish();
}

}  // namespace tercel::train
