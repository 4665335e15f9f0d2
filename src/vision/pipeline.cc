#include "vision/pipeline.h"

#include "api/diagnostics.h"
#include "base/dtype.h"
#include "ir/ops.h"
#include "vision/files.h"
#include "vision/stored_hints.h"

namespace tercel::vision {
namespace {

struct FoundLabels {
  Labels labels;
  std::string source;
};

// The model runs without them, so a fault is only noted.
FoundLabels packed_labels(const formats::ModelFile& file, size_t output, Classes classes) {
  const formats::Hints& hints = file.hints;
  std::string source = "from the model";
  try {
    if (const std::vector<std::string> lines = stored_labels(file.about); !lines.empty())
      return {{lines, classes}, source};
    if (output >= hints.label_files.size() || hints.label_files[output].empty()) {
      return {{}, "none, so classes go by their numbers"};
    }
    source = text("from ", in_quotes(hints.label_files[output]), " in the model");
    return {{packed_lines(hints, hints.label_files[output]), classes}, source};
  } catch (const Error& error) {
    return {{}, text("none, since those ", source, " can't be used: ", error.what())};
  }
}

FoundLabels find_labels(const Model& model, const Options& options, size_t output, Classes classes) {
  if (!options.labels.empty()) return {{options.labels, classes}, "as given"};
  if (options.label_file.empty()) return packed_labels(model_file(model), output, classes);
  const auto parse = [&](std::span<const std::byte> file) { return Labels(label_lines(file), classes); };
  return {parse_file(options.label_file, parse), "from " + printable(options.label_file)};
}

std::vector<float> real_values(const Tensor& tensor, const Quantization& quantization) {
  std::vector<float> values = to_vector<float>(tensor);
  if (quantization.scales.empty()) return values;
  const size_t channels = quantization.scales.size();
  const int64_t run = channels == 1 ? 1 : split_at(tensor.shape(), quantization.axis).inner;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / run % channels;
    values[i] = (values[i] - static_cast<float>(quantization.zero_points[channel])) * quantization.scales[channel];
  }
  return values;
}

}  // namespace

Pipeline::Pipeline(const Model& model, const Options& options, size_t labelled, Classes classes)
    : model_(model),
      input_(in_context(source_of(model), [&] { return ImageInput(model, 0, options.image); })),
      session_(model, options.session) {
  FoundLabels found = find_labels(model, options, labelled, classes);
  labels_ = std::move(found.labels);
  const std::string adjustment = labels_.adjustment();
  notes_ = {input_.description(), text("labels: ", found.source, adjustment.empty() ? "" : "; ", adjustment)};
}

std::vector<std::vector<float>> Pipeline::run(const Image& image) {
  std::vector<std::vector<float>> outputs;
  for (const Tensor& tensor : session_.run({input_(image)})) {
    outputs.push_back(real_values(tensor, model_.outputs()[outputs.size()].quantization));
  }
  return outputs;
}

void refuse_model(const Model& model, std::string_view kind, std::string_view why) {
  const std::string& source = source_of(model);
  fail(ErrorKind::kInvalidInput, source, source.empty() ? "" : ": ", "the model is not ", kind, ": ", why,
       ". `run` gives the outputs of any model");
}

void expect_image_input(const Model& model, std::string_view kind) {
  if (model.inputs().size() != 1) refuse_model(model, kind, text("it has ", model.inputs().size(), " inputs"));
  const TensorInfo& input = model.inputs()[0];
  if (!image_layout(input)) {
    refuse_model(model, kind,
                 text("its input is ", type_text(input.dtype, input.shape), ", not one image with 1 or 3 channels"));
  }
}

ir::ValueId origin_of(const ir::Uses& uses, ir::ValueId id) {
  while (const ir::Node* node = uses.producer(id)) {
    if (!node->op.is<ir::Reshape, ir::Cast, ir::Quantize, ir::Dequantize, ir::Requantize>()) break;
    id = node->inputs[0];
  }
  return id;
}

}  // namespace tercel::vision
