#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands.h"
#include "json.h"
#include "print.h"
#include "progress.h"
#include "quantize/quantizer.h"

namespace tercel::cli {
namespace {

QuantizeReport write_quantized(const QuantizeCommand& command, const Model& model, const data::Samples* samples) {
  ProgressBar bar;
  QuantizeOptions options = command.options;
  options.threads = command.session.threads;
  options.progress = [&](std::string_view stage, size_t done, size_t total) { bar.show(stage, done, total); };
  if (!command.weights_only) return quantizer::write_calibrated(model, command.output, *samples, options);
  return quantizer::write_weights_only(model, command.output, *command.weights_only, samples, options);
}

Json to_json(const QuantizeReport& report, size_t sample_count) {
  Json layers = Json::array();
  for (const QuantizeReport::Layer& layer : report.layers) {
    layers.push_back({{"name", layer.name},
                      {"operation", layer.operation},
                      {"integer", layer.is_integer},
                      {"own_error", layer.own_error},
                      {"accumulated_error", layer.accumulated_error}});
  }
  return {{"error", report.error ? Json(*report.error) : Json()},
          {"samples", sample_count},
          {"layers", layers},
          {"notes", report.notes}};
}

std::string layers_text(const std::vector<QuantizeReport::Layer>& layers) {
  Table rows = {{"layer", "operation", "type", "own error", "accumulated"}};
  for (const QuantizeReport::Layer& layer : layers) {
    rows.push_back({layer.name, layer.operation, layer.is_integer ? "int8" : "float",
                    fmt::format("{:.4f}", layer.own_error), fmt::format("{:.4f}", layer.accumulated_error)});
  }
  const auto integer_count = std::ranges::count(layers, true, &QuantizeReport::Layer::is_integer);
  return text(table_text(rows, "<<<>>"), integer_count, " of ", layers.size(), " layers are int8\n");
}

}  // namespace

void quantize(const QuantizeCommand& command) {
  if (command.calibration.empty() && !command.weights_only)
    throw UsageError("expected --calibration or --weights-only");
  if (const std::optional<double> bound = command.options.max_error; bound && !(*bound > 0)) {
    throw UsageError(text("--max-error: expected a number above 0, got ", *bound));
  }
  quantizer::check_target(command.output, std::array<std::filesystem::path, 2>{command.model, command.calibration});
  const Model model = Model::load(command.model);
  std::optional<data::Dataset> dataset;
  if (!command.calibration.empty()) {
    dataset = data::open(command.calibration, model, {command.image});
    for (const std::string& note : dataset->notes) print_message(note);
  }

  const QuantizeReport report = write_quantized(command, model, dataset ? &dataset->samples : nullptr);
  const size_t count = dataset ? dataset->samples.count : 0;
  for (const std::string& note : report.notes) print_message(note);
  if (command.json) return print_json(to_json(report, count));
  if (!report.layers.empty()) print(layers_text(report.layers));
  if (report.error) {
    const std::string inputs = dataset ? text(count, count == 1 ? " sample" : " samples") : "seeded inputs";
    print(fmt::format("largest output error: {:.3g} on {}\n", *report.error, inputs));
  }
}

}  // namespace tercel::cli
