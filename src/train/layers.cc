// Training the layers that a model has, from their weights or from scratch.
#include <algorithm>

#include "api/diagnostics.h"
#include "base/check.h"
#include "base/dtype.h"
#include "ir/ops.h"
#include "passes/optimize.h"
#include "train/classes.h"
#include "train/epochs.h"
#include "train/freeze.h"
#include "train/objective.h"
#include "train/parameters.h"
#include "train/saving.h"

namespace tercel::train {
namespace {

constexpr Recipe kFromScratch{.epochs = 10, .adam_rate = 1e-3, .sgd_rate = 2e-2};

// The steps of all layers add up in the output, so a deep network takes smaller ones, lest it lose what it knows.
Recipe fine_tuning(const std::vector<Parameter>& parameters) {
  const auto layers = static_cast<double>(std::ranges::count(parameters, Parameter::Role::kWeights, &Parameter::role));
  const double rate = 0.01 / std::max(layers, 10.0);
  return {.epochs = 10, .adam_rate = rate, .sgd_rate = 3 * rate};
}

struct Network {
  formats::ModelFile file;
  ir::Graph graph;  // As it will be written.
  Objective objective;
  std::vector<Parameter> parameters;  // Of `graph`, and the same in the objective.
  ir::ValueIds trained;
};

void check_is_float(const ir::Graph& graph) {
  for (const ir::Node& node : graph.nodes) {
    const bool sums_integers =
        node.op.is<ir::Conv, ir::ConvTranspose, ir::MatMul>() && is_integer(graph[node.output()].dtype());
    if (!sums_integers && !(node.op.is<ir::Quantize, ir::Requantize>() && !graph[node.input(0)].constant)) continue;
    unsupported("the model is quantized (", node.origin,
                "), and integers have no gradient: train a new head on it, or start from its float original");
  }
}

// Those that only other outputs depend on are not in the objective.
void choose_parameters(Network& network, const std::set<std::string>& frozen) {
  const std::deque<ir::Value>& values = network.objective.network.values;
  for (const Parameter& parameter : parameters_of(network.graph)) {
    const auto twin = std::ranges::find(values, network.graph[parameter.value].constant, &ir::Value::constant);
    if (twin == values.end() || frozen.contains(parameter.layer)) continue;
    network.parameters.push_back(parameter);
    network.trained.push_back(static_cast<ir::ValueId>(twin - values.begin()));
  }
  if (!network.trained.empty()) return;
  if (frozen.empty()) unsupported("the model has no float32 weights to train");
  fail(ErrorKind::kInvalidInput, "all layers are frozen, so there is nothing to train");
}

Network prepare(const Job& job, const std::vector<Shape>& shapes) {
  Network network;
  network.file = formats::read_for_writing(model_file(job.model), "", shapes);
  const ir::Graph& source = network.file.main.graph;
  if (network.file.main.outputs().empty()) unsupported("the model has no outputs");
  check_is_float(source);
  const ir::Graph simple = passes::simplify(source);
  const std::set<std::string> frozen = frozen_layers(source, simple, job.options.freeze, job.report.notes);
  network.graph = with_own_parameters(simple, [&](const ir::Node& node) { return !frozen.contains(node.origin); });
  network.objective = objective_of(network.file, network.graph, shapes, loss_of(job.options));
  check_all_weights_train(network.objective.network, frozen);
  choose_parameters(network, frozen);
  if (network.file.main.outputs().size() > 1) {
    job.report.notes.push_back(text("the loss is that of the first output, ", in_quotes(source.outputs[0].name)));
  }
  return network;
}

}  // namespace

std::optional<formats::Written> train_layers(const Job& job) {
  const TrainOptions& options = job.options;
  const std::vector<Shape> shapes = job.input_shapes();
  const Network network = in_context(source_of(job.model), [&] { return prepare(job, shapes); });
  const Objective& objective = network.objective;
  order_classes(job.dataset, labels_of(network.file));
  if (!job.dataset.samples.targets && objective.width > 1) check_classes(job.dataset, job.data_name, objective.width);
  write_trained(job, network.file, network.graph);  // So that what the format lacks is named now.
  if (!objective.obstacle.empty() && options.batch > 1) {
    job.report.notes.push_back(
        text("training on one sample at a time, since the model takes no batches: ", objective.obstacle));
  }

  std::vector<Tensor> weights;
  {
    Learner learner = in_context(source_of(job.model), [&] {
      return Learner(objective.network, network.trained, loss_of(options), optimizer_of(options), job.threads);
    });
    weights = learner.weights();
    Random random(options.seed);
    const Split samples = split(job.dataset, options.validation, random);
    for (size_t i = 0; i < weights.size() && options.from_scratch; ++i) {
      initialize(network.parameters[i], options.init_stddev, random, weights[i].mutable_values<float>());
    }
    const size_t batch = objective.obstacle.empty() ? options.batch : 1;
    const Recipe recipe = options.from_scratch ? kFromScratch : fine_tuning(network.parameters);
    if (!run_epochs(job, learner, objective.width, samples, batch, recipe, random)) return std::nullopt;
  }  // The learner's memory goes before the file takes its own.
  return write_trained(job, network.file, with_weights(network.graph, values_of(network.parameters), weights));
}

}  // namespace tercel::train
