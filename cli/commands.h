// The subcommands. Each prints its result, or throws.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tercel/diff.h"
#include "tercel/quantize.h"
#include "tercel/session.h"
#include "tercel/train.h"
#include "vision/image_input.h"

namespace tercel::cli {

// A command line that is wrong whatever the files hold.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A model, what it runs on, and how.
struct Workload {
  std::string model;
  std::optional<std::string> signature;
  std::vector<std::string> inputs;
  ImageOptions image;
  SessionOptions session;
};
// From a file or a compiled folder. The signature, if one is named, is its main graph.
Model load_model(const Workload& workload);

// Those that the command line gives, or else seeded ones, with the shapes of the --shape arguments.
std::vector<Tensor> inputs_for(const Model& model, const Workload& workload,
                               const std::vector<std::string>& shape_arguments);

struct RunOptions {
  Workload workload;
  std::string output;
  std::optional<double> timeout;
};
void run(const RunOptions& options);

struct BenchOptions {
  Workload workload;
  std::vector<std::string> shapes;
  double seconds = 1;
  bool profile = false;
  bool json = false;
};
void bench(const BenchOptions& options);

struct CompileOptions {
  Workload workload;
  std::vector<std::string> shapes;
  std::string output;
  std::string name = "model";
  std::string target = "host";
  std::string schedule = "tuned";
  std::string python;  // Empty to look for one.
};
void compile(const CompileOptions& options);

struct QuantizeCommand {
  std::string model;
  std::string output;
  std::string calibration;
  std::optional<DType> weights_only;
  QuantizeOptions options;
  ImageOptions image;
  SessionOptions session;
  bool json = false;
};
void quantize(const QuantizeCommand& command);

struct TrainCommand {
  std::string model;
  std::string output;
  std::string data;
  std::string plot;
  TrainOptions options;
  ImageOptions image;
  bool json = false;
};
void train_and_save(const TrainCommand& command);

struct InspectOptions {
  std::string model;
  std::vector<std::string> shapes;
  std::string ir;     // "read", "optimized", or empty for the report.
  std::string graph;  // The picture to draw, in place of the report.
  bool json = false;
};
void inspect(const InspectOptions& options);

struct ConvertCommand {
  Workload workload;
  std::string output;
  std::vector<std::string> shapes;
  bool channels_last = false;
  bool channels_first = false;
  bool expose_state = false;
};
void convert_model(const ConvertCommand& options);

struct DiffCommand {
  Workload workload;
  std::string other_model;
  std::vector<std::string> shapes;
  double tolerance = DiffOptions().tolerance;
  bool json = false;
};
// Throws after printing, if the outputs differ.
void diff(const DiffCommand& options);

struct RecognizeOptions {
  std::string model;
  std::vector<std::string> images;
  ImageOptions image;
  std::string labels;
  size_t top = SIZE_MAX;
  float threshold = 0;
  std::string draw;  // Only for `detect`.
  SessionOptions session;
  bool json = false;
};
void classify(const RecognizeOptions& options);
void detect(const RecognizeOptions& options);

}  // namespace tercel::cli
