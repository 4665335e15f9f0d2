// The command line's grammar and exit statuses. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <csignal>
#include <sstream>

#include "base/text.h"
#include "commands.h"
#include "print.h"

namespace tercel::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kMaxThreads = 1024;

void add_model(CLI::App& command, std::string& model) {
  command.add_option("MODEL", model, "A .tflite or .onnx file")->required()->type_name("");
}

void add_workload(CLI::App& command, Workload& workload) {
  add_model(command, workload.model);
  command.add_option("INPUT", workload.inputs, "FILE.npy, NAME=FILE.npy, or a .npz of all the inputs")->type_name("");
  command.add_option("--threads", workload.session.threads, "Threads that work on a run (default 1)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
  command.add_flag("--reference", workload.session.reference, "Run the graph as read, on the slow and plain kernels");
}

CLI::Option* add_shapes(CLI::App& command, std::vector<std::string>& shapes) {
  return command.add_option("--shape", shapes, "The shape of an input with open dimensions; repeat for several")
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
      ->check([](const std::string& path) { return path.empty() ? "expected a path" : ""; });
}

void add_bench(CLI::App& app) {
  const auto [command, options] = add_command(app, "bench", "Time a model, on seeded inputs if none are given", bench);
  add_workload(command, options.workload);
  add_shapes(command, options.shapes)->excludes("INPUT");
  command.add_option("--seconds", options.seconds, "How long to measure (default 1)")->type_name("S");
  command.add_flag("--profile", options.profile, "Also time each step");
  add_json(command, options.json);
}

void add_inspect(CLI::App& app) {
  const auto [command, options] = add_command(app, "inspect", "Show a model's inputs, outputs and cost", inspect);
  add_model(command, options.model);
  CLI::Option* const shapes = add_shapes(command, options.shapes);
  CLI::Option* const json = add_json(command, options.json);
  command.add_flag("--ir{read}", options.ir, "Print the IR as it was read, or with --ir=optimized after the passes")
      ->check(CLI::IsMember({"read", "optimized"}))
      ->excludes(shapes, json);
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
