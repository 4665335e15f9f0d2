#include "train/epochs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/check.h"

namespace tercel::train {
namespace {

// A straight rise over the first twentieth of the steps, and half a cosine down over all of them.
double share_of_peak_rate(double step, double steps) {
  constexpr double kWarmUp = 0.05;
  return std::min(1.0, (step + 1) / (kWarmUp * steps)) * (1 + std::cos(std::numbers::pi * step / steps)) / 2;
}

bool is_finite(const Tensor& tensor) {
  return tensor.dtype() != DType::kFloat32 ||
         std::ranges::all_of(tensor.values<float>(), [](float x) { return std::isfinite(x); });
}

struct Tally {
  double loss = 0;
  int64_t correct = 0;
  size_t count = 0;

  void add(const Score& score, size_t samples) {
    loss += score.loss * static_cast<double>(samples);
    correct += score.correct;
    count += samples;
  }

  TrainScore mean(Loss kind) const {
    TrainScore score{loss / static_cast<double>(count)};
    if (kind == Loss::kCrossEntropy) score.accuracy = static_cast<double>(correct) / static_cast<double>(count);
    return score;
  }
};

class EpochLoop {
 public:
  EpochLoop(const Job& job, Learner& learner, int64_t width, const Split& samples, size_t batch, const Recipe& recipe)
      : job_(job),
        learner_(learner),
        samples_(samples),
        batch_(batch),
        loss_(loss_of(job.options)),
        epochs_(job.options.epochs.value_or(recipe.epochs)),
        peak_rate_(job.options.learning_rate.value_or(
            job.options.optimizer == TrainOptions::Optimizer::kAdam ? recipe.adam_rate : recipe.sgd_rate)),
        batcher_(samples.training, loss_, width, job.threads) {}

  bool run(Random& random) {
    std::vector<TrainReport::Epoch>& epochs = job_.report.epochs;
    for (int epoch = 1; epoch <= epochs_; ++epoch) {
      stage_ = text("epoch ", epoch, "/", epochs_);
      if (epoch == 1 && !job_.goes_on(stage_, 0, total())) return false;
      TrainReport::Epoch scores;
      if (!learn(random, scores) || !validate(scores)) break;
      check_weights();
      epochs.push_back(scores);
      int& best = job_.report.saved_epoch;
      const std::optional<TrainScore> record = best > 0 ? epochs[best - 1].validation : std::nullopt;
      // On few samples, accuracy is too noisy to choose by.
      if (!record || !scores.validation || scores.validation->loss < record->loss) {
        best = epoch;
        best_weights_.clear();
        if (epoch < epochs_) keep_weights();
      }
      if (!job_.goes_on(stage_, total(), total(), scores.training)) break;
    }
    restore_weights();
    check_weights();
    return true;
  }

 private:
  size_t total() const { return samples_.training.count + samples_.validation.count; }

  std::span<const size_t> batch_at(const std::vector<size_t>& order, size_t first) const {
    return std::span(order).subspan(first, std::min(batch_, order.size() - first));
  }

  bool learn(Random& random, TrainReport::Epoch& scores) {
    std::vector<size_t> order(samples_.training.count);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    const size_t batches = (order.size() + batch_ - 1) / batch_;
    for (Tally tally; tally.count < order.size();) {
      const std::span<const size_t> indices = batch_at(order, tally.count);
      const Batch batch = batcher_(samples_.training, indices);
      const double rate = peak_rate_ * share_of_peak_rate(steps_, static_cast<double>(batches) * epochs_);
      learner_.set_learning_rate(static_cast<float>(rate));
      const Score score = learner_.step(batch.inputs, batch.targets);
      if (!std::isfinite(score.loss)) explain_loss(samples_.training, indices, score.loss);
      ++steps_;
      tally.add(score, indices.size());
      scores.training = tally.mean(loss_);
      if (tally.count < total() && !job_.goes_on(stage_, tally.count, total(), scores.training)) return false;
    }
    return true;
  }

  bool validate(TrainReport::Epoch& scores) {
    std::vector<size_t> order(samples_.validation.count);
    std::iota(order.begin(), order.end(), 0);
    for (Tally tally; tally.count < order.size();) {
      const std::span<const size_t> indices = batch_at(order, tally.count);
      const Batch batch = batcher_(samples_.validation, indices);
      const Score score = learner_.score(batch.inputs, batch.targets);
      if (!std::isfinite(score.loss)) explain_loss(samples_.validation, indices, score.loss);
      tally.add(score, indices.size());
      scores.validation = tally.mean(loss_);
      const size_t done = samples_.training.count + tally.count;
      if (done < total() && !job_.goes_on(stage_, done, total(), scores.training)) return false;
    }
    return true;
  }

  void keep_weights() {
    for (const Tensor& weights : learner_.weights()) {
      best_weights_.emplace_back(weights.values<float>().begin(), weights.values<float>().end());
    }
  }

  void restore_weights() {
    for (size_t i = 0; i < best_weights_.size(); ++i) {
      Tensor weights = learner_.weights()[i];
      std::ranges::copy(best_weights_[i], weights.mutable_values<float>().begin());
    }
  }

  void check_weights() const {
    if (!std::ranges::all_of(learner_.weights(), is_finite)) give_up("weights became NaN or infinite");
  }

  [[noreturn]] void explain_loss(const data::Samples& samples, std::span<const size_t> indices, double loss) {
    const std::string symptom = std::isnan(loss) ? "NaN" : "infinite";
    for (const size_t index : indices) {
      const Batch one = batcher_(samples, std::span(&index, 1));
      if (std::ranges::all_of(one.inputs, is_finite) && is_finite(one.targets)) continue;
      fail(ErrorKind::kInvalidInput, samples.place(index), ": it holds NaN or infinite values, which make the loss ",
           symptom, ": mend it or leave it out");
    }
    if (steps_ > 0) give_up("the loss became " + symptom);
    fail(ErrorKind::kInvalidInput, "the loss is ", symptom,
         " before any update: scale the inputs to about 1, or start from scratch with small weights");
  }

  [[noreturn]] void give_up(const std::string& symptom) const {
    fail(ErrorKind::kInvalidInput, symptom, " in ", stage_, ", and nothing was written: try a learning rate below ",
         peak_rate_, ", and check that the inputs are scaled as the model expects");
  }

  const Job& job_;
  Learner& learner_;
  const Split& samples_;
  size_t batch_;
  Loss loss_;
  int epochs_;
  double peak_rate_;
  Batcher batcher_;
  std::string stage_;
  double steps_ = 0;
  std::vector<std::vector<float>> best_weights_;  // Empty while the learner's own are those to save.
};

}  // namespace

Loss loss_of(const TrainOptions& options) {
  return options.loss == TrainOptions::Loss::kCrossEntropy ? Loss::kCrossEntropy : Loss::kMeanSquared;
}

Optimizer optimizer_of(const TrainOptions& options) {
  return {.kind = options.optimizer == TrainOptions::Optimizer::kAdam ? Optimizer::Kind::kAdam : Optimizer::Kind::kSgd,
          .momentum = static_cast<float>(options.momentum)};
}

bool run_epochs(const Job& job, Learner& learner, int64_t width, const Split& samples, size_t batch,
                const Recipe& recipe, Random& random) {
  job.report.notes.push_back(
      text("samples: ", samples.training.count, " to train on, ", samples.validation.count, " to validate"));
  return EpochLoop(job, learner, width, samples, batch, recipe).run(random);
}

}  // namespace tercel::train
