// Making a float model smaller and faster. Link `tercel::tools` for it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/error.h"
#include "tercel/images.h"
#include "tercel/tensor.h"

namespace tercel {

/// How the range of an activation follows from the values that it had on the calibration data.
enum class Ranges {
  kMinMax,      ///< All of them.
  kPercentile,  ///< All but the outermost 0.001% at each end.
  kMse,         ///< What gives the least squared error.
};

struct QuantizeOptions {
  Ranges ranges = Ranges::kMinMax;
  /// Moves each bias by the mean error that rounding causes in its channel.
  bool bias_correction = true;
  /// Leaves the most harmful layers in float until QuantizeReport::error is no more than this.
  std::optional<double> max_error;
  ImageOptions image;
  int threads = 1;
  /// Called after each step of each stage. What it throws stops the work, and nothing is written.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

struct QuantizeReport {
  /// Its errors are the RMS of the difference from the float model over the RMS of the float result.
  struct Layer {
    std::string name;
    std::string operation;
    bool is_integer = false;
    double own_error = 0;          ///< In int8 on the float model's operands, even if it was then left in float.
    double accumulated_error = 0;  ///< In the model that was written.
  };

  /// The largest difference in any output on any sample, as a share of that output's largest magnitude. Nothing if
  /// the models couldn't be run, in which case a note says why.
  std::optional<double> error;
  /// Those that can be integer, in the model's order, without those that only move elements.
  std::vector<Layer> layers;
  std::vector<std::string> notes;
};

/// Writes `source` to `target` with int8 weights and activations; inputs and outputs stay float. `calibration` is a
/// folder of images, or a .npz or .npy whose first axis counts samples. The target's extension names its format, and
/// it appears whole or not at all.
TERCEL_API QuantizeReport quantize(const std::filesystem::path& source, const std::filesystem::path& target,
                                   const std::filesystem::path& calibration, const QuantizeOptions& options = {});

/// The same, but only stores the weights as `type`, which is kFloat16 or kInt8. The error is that on seeded inputs.
TERCEL_API QuantizeReport quantize_weights(const std::filesystem::path& source, const std::filesystem::path& target,
                                           DType type);

}  // namespace tercel
