// Training and fine-tuning a model's file. Link `tercel::tools` for it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/error.h"
#include "tercel/images.h"

namespace tercel {

/// Means over samples.
struct TrainScore {
  double loss = 0;
  std::optional<double> accuracy;  ///< From 0 to 1. Only for cross-entropy.
};

struct TrainReport {
  struct Epoch {
    TrainScore training;                   ///< Of each batch before its update.
    std::optional<TrainScore> validation;  ///< After the last update.
  };

  std::vector<Epoch> epochs;  ///< Those that were finished.
  /// Whose weights were saved, counted from 1. It is 0 if training was stopped during the first.
  int saved_epoch = 0;
  bool stopped = false;  ///< By `progress`.
  bool saved = false;    ///< False only if it was stopped before the first update.
  std::vector<std::string> notes;
};

struct TrainProgress {
  std::string_view stage;  ///< "computing features", "epoch 2/5"
  size_t done = 0;         ///< Samples.
  size_t total = 0;
  std::optional<TrainScore> score;  ///< In the epoch so far.
  const TrainReport& report;        ///< So far.
};

struct TrainOptions {
  enum class Loss { kCrossEntropy, kMeanSquared };
  enum class Optimizer { kAdam, kSgd };

  /// Without a value, these two depend on what is trained. The rate is the peak of a schedule.
  std::optional<int> epochs;
  std::optional<double> learning_rate;
  int batch = 32;
  Optimizer optimizer = Optimizer::kAdam;
  double momentum = 0.9;  ///< Also Adam's first decay rate.
  Loss loss = Loss::kCrossEntropy;
  uint64_t seed = 0;
  /// Starts weights from a truncated normal with `init_stddev`, or else scaled by fan-in, and biases from zero.
  bool from_scratch = false;
  std::optional<double> init_stddev;
  /// Replaces the last layer to fit the data's classes, and trains only that.
  bool new_head = false;
  /// Layers that keep their weights, by names or patterns with * and ?.
  std::vector<std::string> freeze;
  /// The share of the samples that is held out. Without a value: the data's own test split, or else 0.1.
  std::optional<double> validation;
  /// An SVG file for the curves of loss and accuracy, unless it is empty.
  std::filesystem::path plot;
  ImageOptions image;
  int threads = 0;  ///< 0 for as many as there are CPUs to use.
  /// Called after each batch and each epoch. If it returns false, training stops and the best model so far is saved.
  /// What it throws stops the work, and nothing is written.
  std::function<bool(const TrainProgress&)> progress;
};

/// Trains `source` and writes it to `target`, with the weights of the epoch that had the least validation loss.
/// `data` is a folder with a subfolder of images for each class, a .npz with `x` and `y`, or IDX files. The target's
/// extension names its format, and it appears whole or not at all.
TERCEL_API TrainReport train_model(const std::filesystem::path& source, const std::filesystem::path& target,
                                   const std::filesystem::path& data, const TrainOptions& options = {});

}  // namespace tercel
