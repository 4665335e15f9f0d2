// The command line's grammar and exit statuses. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <climits>
#include <csignal>
#include <sstream>

#include "base/text.h"
#include "commands.h"
#include "print.h"
#include "tercel/limits.h"

namespace tercel::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kMaxThreads = 1024;

void add_model(CLI::App& command, std::string& model) {
  command.add_option("MODEL", model, "A .tflite, .circle, .onnx or .mnn file")->required()->type_name("");
}

std::string expect_path(const std::string& path) { return path.empty() ? "expected a path" : ""; }

void add_threads(CLI::App& command, SessionOptions& session) {
  command.add_option("--threads", session.threads, "Threads that work on a run (default 1)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
}

void add_image_options(CLI::App& command, ImageOptions& image) {
  const auto add = [&](const char* name, auto& target, const char* form, const char* help) {
    return command.add_option(name, target, help)->type_name(form)->allow_extra_args(false)->group("Images");
  };
  add("--mean", image.mean, "M[,M,M]", "The model gets (pixel - mean) / std, for pixels from 0 to 255")->delimiter(',');
  add("--std", image.std, "S[,S,S]", "Both override the model's metadata")->delimiter(',');
  command.add_flag("--bgr", image.bgr, "The model takes blue first")->group("Images");
  const auto set_size = [&image](const std::string& size) {
    std::istringstream in(size);
    vision::Size& sides = image.size.emplace();
    if (!(in >> sides.width) || in.get() != 'x' || !(in >> sides.height) || !in.eof()) {
      throw CLI::ValidationError("--size", "expected WIDTHxHEIGHT, got " + in_quotes(size));
    }
  };
  command.add_option_function<std::string>("--size", set_size, "For a model that takes any (default: the image's)")
      ->type_name("WxH")
      ->group("Images");
  add("--max-pixels", image.max_pixels, "N", "Refuse larger images")->capture_default_str();
}

void add_inputs(CLI::App& command, Workload& workload) {
  command.add_option("INPUT", workload.inputs, "A .npy or an image, as FILE or NAME=FILE, or a .npz of all the inputs")
      ->type_name("");
  command
      .add_option_function<std::string>(
          "--signature", [&workload](const std::string& name) { workload.signature = name; },
          "Run this signature instead of the main graph")
      ->type_name("NAME");
  add_image_options(command, workload.image);
}

void add_model_and_inputs(CLI::App& command, Workload& workload) {
  add_model(command, workload.model);
  add_inputs(command, workload);
}

void add_workload(CLI::App& command, Workload& workload) {
  add_model_and_inputs(command, workload);
  command.get_option("MODEL")->description("A .tflite, .circle, .onnx or .mnn file, or a folder from tercel compile");
  add_threads(command, workload.session);
  command.add_flag("--reference", workload.session.reference, "Run the graph as read, on the slow and plain kernels");
}

CLI::Option* add_shapes(CLI::App& command, std::vector<std::string>& shapes) {
  return command
      .add_option("--shape", shapes,
                  "The shape of an input whose dimensions are open, or only defaults; repeat for several")
      ->type_name("NAME=1,3,320,320")
      ->allow_extra_args(false);
}

CLI::Option* add_json(CLI::App& command, bool& json) { return command.add_flag("--json", json, "Print a JSON object"); }

// Adds a subcommand that calls `action` with the returned options once the whole command line has been parsed.
template <class Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, const char* name, const char* help,
                                           void (*action)(const Options&)) {
  const auto options = std::make_shared<Options>();
  return {*app.add_subcommand(name, help)->callback([options, action] { action(*options); }), *options};
}

void add_run(CLI::App& app) {
  const auto [command, options] = add_command(app, "run", "Run a model once", run);
  add_workload(command, options.workload);
  command.add_option("--output", options.output, "Save the outputs, instead of printing a summary")
      ->type_name("OUT.npz")
      ->check(expect_path);
  const auto set_timeout = [&timeout = options.timeout](double seconds) {
    if (!(seconds > 0)) throw CLI::ValidationError("--timeout", text("expected more than 0, got ", seconds));
    timeout = seconds;
  };
  command.add_option_function<double>("--timeout", set_timeout, "Give up if the run takes longer")->type_name("S");
}

void add_bench(CLI::App& app) {
  const auto [command, options] = add_command(app, "bench", "Time a model, on seeded inputs if none are given", bench);
  add_workload(command, options.workload);
  add_shapes(command, options.shapes)->excludes("INPUT");
  command.add_option("--seconds", options.seconds, "How long to measure (default 1)")->type_name("S");
  command.add_flag("--profile", options.profile, "Also time each step");
  add_json(command, options.json);
}

void add_compile(CLI::App& app) {
  const auto [command, options] = add_command(app, "compile", "Turn a model into a library, through Halide", compile);
  add_model_and_inputs(command, options.workload);
  add_shapes(command, options.shapes)->excludes("INPUT");
  command.add_option("--output", options.output, "The folder for the project and its build")
      ->required()
      ->type_name("DIR")
      ->check(expect_path);
  command.add_option("--target", options.target, "A Halide target")->type_name("T")->capture_default_str();
  command.add_option("--name", options.name, "Of the library and its function")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("--schedule", options.schedule, "naive is compute_root alone, to compare with")
      ->check(CLI::IsMember({"tuned", "naive"}))
      ->capture_default_str();
  command.add_option("--python", options.python, "A Python that has Halide (default: the first that is found)")
      ->type_name("PROGRAM")
      ->check(expect_path);
}

// An option whose value is one of some words.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const char* name, Target& target,
                        const std::map<std::string, Value>& choices, const char* help) {
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  return command.add_option_function<std::string>(name, set, help)->check(CLI::IsMember(choices));
}

void add_quantize(CLI::App& app) {
  const auto [command, arguments] = add_command(app, "quantize", "Make a float model int8", quantize);
  QuantizeOptions& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("OUT", arguments.output, "Its extension names the format")->required()->type_name("");
  command.add_option("--calibration", arguments.calibration, "A folder of images, or a .npz or .npy of samples")
      ->type_name("DATA")
      ->check(expect_path);
  CLI::Option* const ranges =
      add_choice<Ranges>(command, "--ranges", options.ranges,
                         {{"minmax", Ranges::kMinMax}, {"percentile", Ranges::kPercentile}, {"mse", Ranges::kMse}},
                         "How the ranges of activations are chosen (default minmax)");
  CLI::Option* const uncorrected = command.add_flag_callback(
      "--no-bias-correction", [&options] { options.bias_correction = false; }, "Don't move biases by the mean error");
  const auto set_bound = [&options](double bound) { options.max_error = bound; };
  CLI::Option* const bound =
      command
          .add_option_function<double>("--max-error", set_bound, "Leave layers in float until the error is at most E")
          ->type_name("E");
  add_choice<DType>(command, "--weights-only", arguments.weights_only,
                    {{"float16", DType::kFloat16}, {"int8", DType::kInt8}}, "Keep the arithmetic float; needs no DATA")
      ->excludes(ranges, uncorrected, bound);
  add_threads(command, arguments.session);
  add_json(command, arguments.json);
  add_image_options(command, arguments.image);
}

void add_train(CLI::App& app) {
  using Loss = TrainOptions::Loss;
  using Optimizer = TrainOptions::Optimizer;
  const auto [command, arguments] = add_command(app, "train", "Train or fine-tune a model", train_and_save);
  TrainOptions& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("OUT", arguments.output, "Its extension names the format")->required()->type_name("");
  command.add_option("--data", arguments.data, "A folder with a subfolder of images a class, a .npz, or IDX files")
      ->required()
      ->type_name("DATA")
      ->check(expect_path);
  command.add_flag("--from-scratch", options.from_scratch, "Start from seeded weights instead of the model's");
  command.add_option("--init-stddev", options.init_stddev, "Of those weights (default: by fan-in)")->type_name("S");
  command.add_flag("--new-head", options.new_head, "Replace the last layer to fit the classes, and train only that");
  command.add_option("--freeze", options.freeze, "Keep these layers' weights: names, or patterns with * and ?")
      ->type_name("NAME[,NAME]")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--epochs", options.epochs, "Passes over the data (default 10; more for a new head)")
      ->type_name("N");
  command.add_option("--batch", options.batch, "Samples in each update (default 32)")->type_name("N");
  command.add_option("--learning-rate", options.learning_rate, "At its peak (default: by what is trained)")
      ->type_name("R");
  add_choice<Optimizer>(command, "--optimizer", options.optimizer,
                        {{"adam", Optimizer::kAdam}, {"sgd", Optimizer::kSgd}}, "Default adam");
  command.add_option("--momentum", options.momentum, "Also Adam's first decay rate (default 0.9)")->type_name("M");
  add_choice<Loss>(command, "--loss", options.loss,
                   {{"cross-entropy", Loss::kCrossEntropy}, {"mse", Loss::kMeanSquared}}, "Default cross-entropy");
  const auto expect_no_sign = [](const std::string& number) {
    return number.starts_with('-') ? "expected 0 or more" : "";
  };
  command.add_option("--seed", options.seed, "The same seed gives the same file (default 0)")
      ->type_name("N")
      ->check(expect_no_sign);
  command
      .add_option("--validation", options.validation, "The share to hold out (default: the data's test split, or 0.1)")
      ->type_name("P");
  command.add_option("--plot", arguments.plot, "Draw the curves of loss and accuracy")
      ->type_name("OUT.svg")
      ->check(expect_path);
  command.add_option("--threads", options.threads, "Threads that work on it (default: one for each CPU)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
  add_json(command, arguments.json);
  add_image_options(command, arguments.image);
}

void add_inspect(CLI::App& app) {
  const auto [command, options] = add_command(app, "inspect", "Show a model's inputs, outputs and cost", inspect);
  add_model(command, options.model);
  CLI::Option* const shapes = add_shapes(command, options.shapes);
  CLI::Option* const json = add_json(command, options.json);
  command.add_flag("--ir{read}", options.ir, "Print the IR as it was read, or with --ir=optimized after the passes")
      ->check(CLI::IsMember({"read", "optimized"}))
      ->excludes(shapes, json);
  command.add_option("--graph", options.graph, "Draw the network, as .svg through Graphviz or as .dot")
      ->type_name("OUT.svg")
      ->check(expect_path)
      ->excludes(shapes, json, "--ir");
}

void add_convert(CLI::App& app) {
  const auto [command, options] = add_command(app, "convert", "Write a model in another format", convert_model);
  add_model(command, options.workload.model);
  command.add_option("OUT", options.output, "Its extension is the format: .tflite, .circle, .onnx or .mnn")
      ->required()
      ->type_name("")
      ->check(expect_path);
  add_inputs(command, options.workload);
  command.get_option("--signature")->description("Make this signature the main graph, and leave out the others");
  add_shapes(command, options.shapes)->excludes("INPUT");
  command.add_flag("--channels-last", options.channels_last, "Make inputs and outputs with four dimensions NHWC");
  command.add_flag("--channels-first", options.channels_first, "Make them NCHW")->excludes("--channels-last");
  command.add_flag("--expose-state", options.expose_state, "Make each variable an input and an output");
}

void add_diff(CLI::App& app) {
  const auto [command, options] = add_command(app, "diff", "Find where two models part", diff);
  command.add_option("MODEL_A", options.workload.model, "A model's file, or a folder from tercel compile")
      ->required()
      ->type_name("");
  command.add_option("MODEL_B", options.other_model, "The same. It gets the inputs of A, adapted")
      ->required()
      ->type_name("");
  add_inputs(command, options.workload);
  add_shapes(command, options.shapes)->excludes("INPUT");
  command
      .add_option("--tolerance", options.tolerance, "The error to allow, as a share of a tensor's largest magnitude")
      ->type_name("E")
      ->capture_default_str();
  add_json(command, options.json);
}

void add_recognition(CLI::App& command, RecognizeOptions& options, const char* top_help) {
  add_model(command, options.model);
  command.add_option("IMAGE", options.images, "JPEG or PNG files")->required()->type_name("");
  command.add_option("--labels", options.labels, "The classes' names, one a line (default: those in the model)")
      ->type_name("FILE")
      ->check(expect_path);
  command.add_option("--top", options.top, top_help)->type_name("N")->check(CLI::Range(1, INT_MAX).description(""));
  command.add_option("--threshold", options.threshold, "The least score to show")
      ->type_name("P")
      ->capture_default_str();
  add_threads(command, options.session);
  command.add_flag("--json", options.json, "Print a JSON object for each image");
  add_image_options(command, options.image);
}

void add_classify(CLI::App& app) {
  const auto [command, options] = add_command(app, "classify", "Name what images show", classify);
  options.top = 5;
  add_recognition(command, options, "How many classes to show (default 5)");
}

void add_detect(CLI::App& app) {
  const auto [command, options] = add_command(app, "detect", "Find objects in images", detect);
  options.threshold = 0.5F;
  add_recognition(command, options, "How many objects to show (default: all)");
  command.add_option("--draw", options.draw, "Save the image with its boxes; a folder for several images")
      ->type_name("OUT.png")
      ->check(expect_path);
}

// Says what is wrong with the command line, and where the help for it is.
[[noreturn]] void refuse_usage(const CLI::App& app, const std::string& cause) {
  const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
  throw UsageError(text(cause, " (see tercel ", command, "--help)"));
}

std::string missing_command_text(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  const std::vector<std::string> rest = app.remaining();
  return text("expected one of the commands ", join(names, ", "), rest.empty() ? "" : "; got " + in_quotes(rest[0]));
}

void dispatch(int argc, char** argv) {
  CLI::App app("Runs trained neural networks on the CPU.", "tercel");
  app.set_version_flag("--version", "tercel " + std::string(version()));
  app.require_subcommand(0, 1);
  add_run(app);
  add_bench(app);
  add_inspect(app);
  add_classify(app);
  add_detect(app);
  add_compile(app);
  add_convert(app);
  add_diff(app);
  add_quantize(app);
  add_train(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream answer;
    app.exit(request, answer);
    print(answer.str());
    return;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) refuse_usage(app, printable(error.what()));
  } catch (const UsageError& error) {
    refuse_usage(app, error.what());
  }
  if (app.get_subcommands().empty()) refuse_usage(app, missing_command_text(app));
}

}  // namespace
}  // namespace tercel::cli

int main(int argc, char** argv) {
  using namespace tercel::cli;
  // A write that fails is reported and cleaned up after, instead of ending the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    tercel::limits();  // A fault in TERCEL_LIMITS is reported here, and not as one of some file.
    dispatch(argc, argv);
    return 0;
  } catch (const UsageError& error) {
    print_message(error.what());
    return kExitUsage;
  } catch (const std::bad_alloc&) {
    print_message("out of memory");
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  return kExitFailure;
}
