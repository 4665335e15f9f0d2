#include "quantize/quantizer.h"

#include <algorithm>
#include <cmath>

#include "api/diagnostics.h"
#include "api/seeded.h"
#include "base/check.h"
#include "files/output_file.h"
#include "formats/writing/write.h"
#include "ir/ops.h"
#include "quantize/calibration.h"
#include "quantize/layer_errors.h"
#include "quantize/search.h"

namespace tercel::quantizer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSeededOpenSize = 64;

bool works_on_integers(const ir::Graph& graph, const ir::Node& node) {
  if (node.op.is<ir::Conv, ir::ConvTranspose, ir::MatMul>()) return is_integer(graph[node.output()].dtype());
  return node.op.is<ir::Quantize, ir::Requantize>() && !graph[node.input(0)].constant;
}

formats::ModelFile read_float_model(const Model& model, const std::string& format, const data::Samples* samples) {
  std::vector<Shape> shapes;
  if (samples != nullptr) {
    for (const Tensor& input : samples->inputs(0)) shapes.emplace_back(input.shape());
  }
  return in_context(source_of(model), [&] {
    formats::ModelFile file = formats::read_for_writing(model_file(model), format, shapes);
    for (const ir::Node& node : file.main.graph.nodes) {
      if (!works_on_integers(file.main.graph, node)) continue;
      unsupported("the model is already quantized (", node.origin, "): start from its float original");
    }
    return file;
  });
}

// A model as it would be written, and what became of the outputs.
struct Draft {
  formats::Written written;
  double error = 0;
  Selection integer;
};

Model read_back(const formats::Written& written, const Model& original) {
  return in_context("the quantized model", [&] {
    const Bytes contents = Bytes::copy_of(std::as_bytes(std::span(written.bytes)));
    return model_from(contents, {.custom_operators = model_file(original).options.custom_operators});
  });
}

void add_notes(const Network& network, const Calibration& calibration, std::vector<std::string>& notes) {
  if (const auto count = std::ranges::count(calibration.usable, false); count > 0) {
    const Layer& first = network.layers()[std::ranges::find(calibration.usable, false) - calibration.usable.begin()];
    notes.push_back(text("layers that stay float because of NaN or infinite values: ", count, ", from ",
                         in_quotes(network.name_of(first))));
  }
  for (const formats::Entry& signature : network.file().signatures) {
    if (signature.graph_index == network.file().main.graph_index) continue;
    notes.push_back(text("the signature ", in_quotes(signature.name), " has a graph of its own, which stays float"));
  }
}

}  // namespace

void check_target(const fs::path& target, std::span<const fs::path> inputs) {
  formats::format_for(target);
  files::check_writable(target, inputs);
}

QuantizeReport write_calibrated(const Model& model, const fs::path& target, const data::Samples& samples,
                                const QuantizeOptions& options) {
  const double bound = options.max_error.value_or(INFINITY);
  if (std::isnan(bound) || bound <= 0) fail(ErrorKind::kInvalidInput, "expected a maximum error above 0, got ", bound);
  const std::string format = formats::format_for(target);
  formats::ModelFile file = read_float_model(model, "", &samples);
  file.format = format;  // The integers are the target's own, so there is no other rounding to remark on.
  const Network network = in_context(source_of(model), [&] { return Network(std::move(file)); });
  const Feed feed{samples, {.threads = options.threads}, options.progress};
  const Calibration calibration = calibrate(network, feed, options.ranges, options.bias_correction);

  Draft best;
  const auto holds = [&](const Selection& integer) {
    Draft draft{.integer = integer};
    draft.written = in_context(source_of(model), [&] {
      const ir::Graph graph = quantized_graph(network, make_scheme(network, calibration, integer));
      return formats::write_model(network.with_graph(graph), {format});
    });
    const char* const stage = integer == calibration.usable ? "checking the result" : "trying layers in float";
    draft.error = feed.worst_error(read_back(draft.written, model), model, stage, bound);
    if (draft.error > bound) return false;
    best = std::move(draft);
    return true;
  };
  if (!holds(calibration.usable) &&
      !leave_in_float(network, calibration.usable, rank_by_harm(network, calibration, feed), holds)) {
    fail(ErrorKind::kInvalidInput, source_of(model), ": the error is above ", bound,
         " with even one convolution or dense layer in int8: allow more, or quantize only the weights");
  }

  QuantizeReport report{best.error, layer_errors(network, calibration, best.integer, feed), best.written.notes};
  add_notes(network, calibration, report.notes);
  files::write_file(target, best.written.bytes);
  return report;
}

QuantizeReport write_weights_only(const Model& model, const fs::path& target, DType type, const data::Samples* samples,
                                  const QuantizeOptions& options) {
  if (type != DType::kFloat16 && type != DType::kInt8) {
    fail(ErrorKind::kInvalidInput, "expected float16 or int8 as the weights' type, got ", type);
  }
  const formats::WriteOptions how{formats::format_for(target), type == DType::kInt8 ? formats::WeightStorage::kInt8
                                                                                    : formats::WeightStorage::kFloat16};
  formats::ModelFile file = read_float_model(model, how.format, samples);
  const formats::Written written =
      in_context(source_of(model), [&] { return formats::write_model(std::move(file), how); });
  const Model result = read_back(written, model);
  const auto error_on = [&](const data::Samples& inputs) {
    const Feed feed{inputs, {.threads = options.threads}, options.progress};
    return feed.worst_error(result, model, "checking the result", INFINITY);
  };

  QuantizeReport report{.notes = written.notes};
  if (samples != nullptr) {
    report.error = error_on(*samples);
  } else {
    const auto seeded = [&](size_t) { return seeded_inputs(model, default_shapes(model, kSeededOpenSize)); };
    try {
      report.error = error_on({1, seeded, [](size_t) { return std::string(); }, {}});
    } catch (const Error& error) {
      report.notes.push_back(
          text("the error wasn't measured, since seeded inputs don't suit the model: ", error.what()));
    }
  }
  files::write_file(target, written.bytes);
  return report;
}

}  // namespace tercel::quantizer
