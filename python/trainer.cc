#include "trainer.h"

#include <algorithm>

#include "base/check.h"
#include "passes/open_batch.h"
#include "train/objective.h"

namespace tercel::python {
namespace {

// With a batch of 1. `given` may be null, and then open sizes give nothing.
std::optional<Shape> sample_shape(const ir::Port& port, const ir::TensorType& declared, const Tensor* given) {
  if (declared.rank() == 0) unsupported("input ", in_quotes(port.name), " has no axis for the batch");
  ir::TensorType type = declared;
  type.dims[0] = ir::Dim::unknown();
  if (given != nullptr && !ir::fits(*given, type)) {
    fail(ErrorKind::kInvalidInput, "input ", in_quotes(port.name), ": expected ", declared, ", got ",
         ir::type_of(*given));
  }
  if (given != nullptr) type = ir::type_of(*given);
  type.dims[0] = 1;
  return type.is_static() ? std::optional(type.shape()) : std::nullopt;
}

// Those that are known.
std::vector<Shape> sample_shapes(const ir::Graph& graph, std::span<const Tensor> given) {
  std::vector<Shape> shapes;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const ir::Port& port = graph.inputs[i];
    const std::optional<Shape> shape =
        sample_shape(port, graph[port.value].type, i < given.size() ? &given[i] : nullptr);
    if (shape) shapes.push_back(*shape);
  }
  return shapes;
}

}  // namespace

Trainer::Trainer(Network& network, train::Loss loss, const train::Optimizer& optimizer, int threads)
    : network_(network), loss_(loss), optimizer_(optimizer), threads_(threads) {
  if (network.names().empty()) fail(ErrorKind::kInvalidInput, "the network has no weights to train");
  const std::vector<Shape> shapes = sample_shapes(network.graph(), {});
  if (shapes.size() == network.graph().inputs.size()) make_learner(shapes);
}

train::Score Trainer::step(std::span<const Tensor> inputs, const Tensor& targets, float learning_rate) {
  train::Learner& learner = learner_for(inputs);
  learner.set_learning_rate(learning_rate);
  return learner.step(inputs, targets);
}

train::Score Trainer::score(std::span<const Tensor> inputs, const Tensor& targets) {
  return learner_for(inputs).score(inputs, targets);
}

std::vector<Tensor> Trainer::gradients(std::span<const Tensor> inputs, const Tensor& targets) {
  train::Score score;
  const std::vector<Tensor> found = learner_for(inputs).gradients(inputs, targets, score);
  std::vector<Tensor> all(network_.names().size());
  for (size_t i = 0; i < found.size(); ++i) all[trained_[i]] = found[i];
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i]) all[i] = Tensor(DType::kFloat32, network_.weight(i).shape());
  }
  return all;
}

void Trainer::make_learner(const std::vector<Shape>& sample_shapes) {
  const ir::Graph& source = network_.graph();
  const ir::Dim& batch = source[source.inputs[0].value].dims()[0];
  const ir::Graph graph = batch.may_be(1) ? source : passes::open_batch(source, batch.number());
  ir::Graph objective = train::objective_of(network_.file(), graph, sample_shapes, loss_).network;

  trained_.clear();
  ir::ValueIds constants;
  for (size_t i = 0; i < network_.names().size(); ++i) {
    const auto twin = std::ranges::find(objective.values, network_.constant(i), &ir::Value::constant);
    if (twin == objective.values.end()) continue;
    trained_.push_back(i);
    constants.push_back(static_cast<ir::ValueId>(twin - objective.values.begin()));
  }
  if (constants.empty()) fail(ErrorKind::kInvalidInput, "the output depends on no weights");
  take_weights(learner_.emplace(std::move(objective), std::move(constants), loss_, optimizer_, threads_));
}

train::Learner& Trainer::learner_for(std::span<const Tensor> inputs) {
  const std::vector<Shape> shapes = sample_shapes(network_.graph(), inputs);
  if (!learner_) make_learner(shapes);
  train::Learner& learner = learner_.value();  // NOLINT(bugprone-unchecked-optional-access)
  take_weights(learner);                       // Another trainer may have had them since.
  return learner;
}

void Trainer::take_weights(const train::Learner& learner) {
  for (size_t i = 0; i < trained_.size(); ++i) network_.move_weight_to(trained_[i], learner.weights()[i]);
}

}  // namespace tercel::python
