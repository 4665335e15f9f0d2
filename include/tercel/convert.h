// Writing a model in another format. Link `tercel::tools` for it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

/// Where the inputs and outputs with four dimensions have their channels.
enum class Channels { kAsTheyAre, kLast, kFirst };

struct ConvertOptions {
  /// What both models are run on. Without any, seeded inputs are made.
  std::vector<Tensor> inputs;
  Channels channels = Channels::kAsTheyAre;
  /// Makes this signature the main graph, and leaves out the others.
  std::optional<std::string> signature;
  /// Makes each variable an input and an output, for formats that can't hold state.
  bool expose_state = false;
};

struct Conversion {
  /// The largest difference in any output, as a share of that output's largest magnitude. Nothing if the models
  /// couldn't be run, in which case a note says why.
  std::optional<double> difference;
  /// What the target holds in another way, or not at all. A sentence each.
  std::vector<std::string> notes;
};

/// Writes `source` to `target`, whose extension is .tflite, .circle, .onnx or .mnn, and compares the two. The target
/// appears whole or not at all. What the format can't express is listed in an Error of kind kUnsupported.
TERCEL_API Conversion convert(const std::filesystem::path& source, const std::filesystem::path& target,
                              const ConvertOptions& options = {});

}  // namespace tercel
