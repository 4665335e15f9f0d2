// Training a new last layer on features that are computed once.
#include <algorithm>
#include <cmath>

#include "api/diagnostics.h"
#include "base/check.h"
#include "ir/ops.h"
#include "tercel/session.h"
#include "train/backbone.h"
#include "train/classes.h"
#include "train/epochs.h"
#include "train/objective.h"
#include "train/saving.h"

namespace tercel::train {
namespace {

using Rows = std::shared_ptr<std::vector<std::vector<float>>>;

Backbone backbone_of(const Job& job, const formats::ModelFile& file, const std::vector<Shape>& shapes) {
  if (const size_t count = file.main.outputs().size(); count != 1) {
    unsupported("a new head needs a model with one output, and this one has ", count);
  }
  try {
    return {file.main.graph, file.main.graph};
  } catch (const Error&) {
    // An operator that is kept whole for the format may hide the last layer.
    return {file.main.graph, formats::read_for_writing(model_file(job.model), "", shapes).main.graph};
  }
}

// Through the result's format, so that the head learns from just what it will be given.
Model feature_model(const Job& job, const formats::ModelFile& file, const Backbone& backbone) {
  const formats::Written written = write_trained(job, file, backbone.to_features());
  const Bytes contents = Bytes::copy_of(std::as_bytes(std::span(written.bytes)));
  return for_single_samples(in_context(source_of(job.model), [&] { return model_from(contents, {}); }));
}

// Makes the samples give their features instead. False if it is stopped.
bool compute_features(const Job& job, const Model& model, int64_t width, data::Samples& samples, const Rows& rows,
                      size_t total) {
  constexpr size_t kSamplesPerThread = 8;
  runtime::Workers workers(job.threads);
  std::vector<Session> sessions;
  while (std::ssize(sessions) < job.threads) sessions.emplace_back(model);
  const size_t start = rows->size();
  for (size_t first = 0; first < samples.count; first = rows->size() - start) {
    if (!job.goes_on("computing features", rows->size(), total)) return false;
    const size_t count = std::min(kSamplesPerThread * sessions.size(), samples.count - first);
    rows->resize(rows->size() + count);
    workers.run(static_cast<int64_t>(count), [&](int64_t task, int worker) {
      const size_t index = first + task;
      const std::vector<Tensor> inputs = samples.inputs(index);
      in_context(samples.place(index), [&] {
        sessions[worker].reset();
        const std::span<const float> features = sessions[worker].run(inputs)[0].values<float>();
        if (std::ssize(features) != width) {
          unsupported("expected one list of ", width, " features for the last layer, got ", features.size(),
                      " numbers");
        }
        if (!std::ranges::all_of(features, [](float x) { return std::isfinite(x); })) {
          fail(ErrorKind::kInvalidInput, "its features are NaN or infinite: mend it or leave it out");
        }
        (*rows)[start + index].assign(features.begin(), features.end());
      });
    });
  }
  samples.inputs = [rows, start, width](size_t index) {
    return std::vector{Tensor::of({1, width}, (*rows)[start + index])};
  };
  return true;
}

// (feature - mean) * gain, so that one learning rate suits every backbone.
struct Standardisation {
  std::vector<double> means;
  std::vector<double> gains;

  explicit Standardisation(std::span<const std::vector<float>> rows) : means(rows[0].size()), gains(rows[0].size()) {
    const auto count = static_cast<double>(rows.size());
    std::vector<double> variances(means.size());
    for (const std::vector<float>& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) means[i] += row[i] / count;
    }
    double typical = 0;
    for (const std::vector<float>& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) variances[i] += (row[i] - means[i]) * (row[i] - means[i]) / count;
    }
    for (const double variance : variances) typical += variance / static_cast<double>(variances.size());
    // A feature that hardly varies here is mostly noise, which must not be blown up.
    for (size_t i = 0; i < gains.size(); ++i) gains[i] = typical > 0 ? std::sqrt(2 / (variances[i] + typical)) : 1;
  }

  void apply(std::vector<float>& row) const {
    for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>((row[i] - means[i]) * gains[i]);
  }

  // Makes a layer that takes standardised features into one that takes them as they come.
  void fold_into(std::span<float> weights, std::span<float> bias) const {
    for (size_t output = 0; output < bias.size(); ++output) {
      double sum = bias[output];
      for (size_t i = 0; i < gains.size(); ++i) {
        float& weight = weights[output * gains.size() + i];
        weight = static_cast<float>(weight * gains[i]);
        sum -= weight * means[i];
      }
      bias[output] = static_cast<float>(sum);
    }
  }
};

Learner linear_learner(const Job& job, int64_t features, int64_t width) {
  ir::Builder b;
  const ir::ValueId x = b.input("features", {DType::kFloat32, {ir::Dim::symbol("batch"), features}});
  const ir::ValueId weights = b.constant(Tensor(DType::kFloat32, {width, features}));
  const ir::ValueId bias = b.constant(Tensor(DType::kFloat32, {width}));
  b.output("scores", b.add(ir::MatMul{.transpose_b = true}, {x, weights, bias}));
  return {std::move(b).finish(), {weights, bias}, loss_of(job.options), optimizer_of(job.options), 1};
}

// A step moves each score by about the rate times the count of features. With rates this low the weights stay small
// from their start at zero, which does what a penalty on them would.
Recipe recipe_for(const Job& job, const Split& samples, int64_t features) {
  constexpr size_t kLeastEpochs = 20;
  constexpr size_t kMostEpochs = 100;
  constexpr size_t kLeastSteps = 1000;
  const size_t steps = (samples.training.count + job.options.batch - 1) / job.options.batch;
  const double unit = 1 / std::max(static_cast<double>(features), 16.0);
  return {.epochs = static_cast<int>(std::clamp(kLeastSteps / steps, kLeastEpochs, kMostEpochs)),
          .adam_rate = 1.5 * unit,
          .sgd_rate = (loss_of(job.options) == Loss::kCrossEntropy ? 5 : 0.5) * unit};
}

int64_t width_for(const Job& job) {
  data::Dataset& dataset = job.dataset;
  if (dataset.samples.targets) return std::ssize(dataset.samples.targets(0));
  order_classes(dataset, {});
  const int64_t count = count_classes(dataset);
  if (count < 2) fail(ErrorKind::kInvalidInput, job.data_name, ": expected at least 2 classes, got 1");
  check_classes(dataset, job.data_name, count);
  return count;
}

}  // namespace

std::optional<formats::Written> train_new_head(const Job& job) {
  data::Dataset& dataset = job.dataset;
  const std::vector<Shape> shapes = job.input_shapes();
  const formats::ModelFile file = in_context(
      source_of(job.model), [&] { return formats::read_for_writing(model_file(job.model), job.format, shapes); });
  const Backbone backbone = in_context(source_of(job.model), [&] { return backbone_of(job, file, shapes); });
  const int64_t features = backbone.feature_count();
  const int64_t width = width_for(job);
  const Model model = feature_model(job, file, backbone);
  job.report.notes.push_back(
      text("new head: ", features, " features to ", width, " outputs, in place of ", backbone.last_layer()));

  if (job.options.validation) dataset.test.reset();
  const Rows rows = std::make_shared<Rows::element_type>();
  const size_t total = dataset.samples.count + (dataset.test ? dataset.test->count : 0);
  if (!compute_features(job, model, features, dataset.samples, rows, total)) return std::nullopt;
  const Standardisation standardisation(*rows);
  if (dataset.test && !compute_features(job, model, features, *dataset.test, rows, total)) return std::nullopt;
  for (std::vector<float>& row : *rows) standardisation.apply(row);

  Random random(job.options.seed);
  const Split samples = split(dataset, job.options.validation, random);
  Learner learner = linear_learner(job, features, width);
  if (!run_epochs(job, learner, width, samples, job.options.batch, recipe_for(job, samples, features), random)) {
    return std::nullopt;
  }
  std::vector<Tensor> head = learner.weights();
  standardisation.fold_into(head[0].mutable_values<float>(), head[1].mutable_values<float>());
  return write_trained(job, file, backbone.with_head(head[0], head[1], loss_of(job.options) == Loss::kCrossEntropy));
}

}  // namespace tercel::train
