#include "tools/diff.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/check.h"
#include "commands.h"
#include "compiled_folder.h"
#include "json.h"
#include "print.h"

namespace tercel::cli {
namespace {

constexpr size_t kWorstListed = 5;

std::string error_text(double error) { return fmt::format("{:.3g}", error); }

// JSON has no infinity, so that becomes null.
Json pair_json(const TensorPair& pair) {
  Json entry = {{"name_a", pair.name_a}, {"name_b", pair.name_b}};
  if (!pair.operator_a.empty() || !pair.operator_b.empty()) {
    entry.update({{"operator_a", pair.operator_a}, {"operator_b", pair.operator_b}});
  }
  entry["error"] = pair.error;
  return entry;
}

Json pairs_json(const std::vector<TensorPair>& pairs) {
  Json list = Json::array();
  for (const TensorPair& pair : pairs) list.push_back(pair_json(pair));
  return list;
}

std::string side_text(const std::string& name, const std::string& origin) {
  if (origin.empty()) return printable(name);
  return name.empty() || origin.ends_with(in_quotes(name)) ? origin : text(origin, " -> ", in_quotes(name));
}

// The second model's side has a line of its own, unless it reads the same.
std::string pairs_table(std::span<const TensorPair> pairs) {
  Table rows;
  for (const TensorPair& pair : pairs) {
    const std::string a = side_text(pair.name_a, pair.operator_a);
    const std::string b = side_text(pair.name_b, pair.operator_b);
    rows.push_back({error_text(pair.error), a == b ? a : "A: " + a});
    if (a != b) rows.push_back({"", "B: " + b});
  }
  return table_text(rows, "><");
}

std::string layers_section(const Difference& difference, double tolerance) {
  const size_t count = difference.layers.size();
  if (count == 0) return "";
  if (!difference.first_divergence) return text("\nNo layer diverges (", count, " compared)\n");
  std::vector<TensorPair> worst = difference.layers;
  std::erase_if(worst, [&](const TensorPair& pair) { return pair.error <= tolerance; });
  std::ranges::stable_sort(worst, std::greater(), &TensorPair::error);
  return text("\nFirst layer that diverges\n", pairs_table({&*difference.first_divergence, 1}), "\nWorst layers (",
              worst.size(), " of ", count, " diverge)\n",
              pairs_table(std::span(worst).first(std::min(worst.size(), kWorstListed))));
}

}  // namespace

void diff(const DiffCommand& options) {
  if (!(options.tolerance >= 0)) throw UsageError(text("--tolerance: expected at least 0, got ", options.tolerance));
  const Workload& workload = options.workload;
  Model a = load_model({.model = workload.model});
  Model b = load_model({.model = options.other_model});
  if (workload.signature) tools::select_signature(a, b, *workload.signature);

  DiffOptions settings{.tolerance = options.tolerance};
  if (!workload.inputs.empty() || !options.shapes.empty()) settings.inputs = inputs_for(a, workload, options.shapes);
  const bool is_compiled = a.format() == kCompiledFormat || b.format() == kCompiledFormat;
  const Difference difference =
      tools::diff(a, b, settings, is_compiled ? tools::Depth::kOutputs : tools::Depth::kLayers);

  for (const std::string& note : difference.notes) print_message(note);
  if (options.json) {
    print_json({{"same", difference.same},
                {"tolerance", options.tolerance},
                {"outputs", pairs_json(difference.outputs)},
                {"first_divergence", difference.first_divergence ? pair_json(*difference.first_divergence) : Json()},
                {"layers", pairs_json(difference.layers)}});
  } else {
    print(text("Outputs\n", pairs_table(difference.outputs), layers_section(difference, options.tolerance)));
  }
  if (!difference.same) fail(ErrorKind::kInvalidInput, "the outputs differ by more than ", options.tolerance);
}

}  // namespace tercel::cli
