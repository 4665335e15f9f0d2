#include "tercel/convert.h"

#include <algorithm>

#include "api/model_impl.h"
#include "api/seeded.h"
#include "files/output_file.h"
#include "formats/writing/write.h"
#include "tercel/session.h"
#include "tools/compare.h"
#include "vision/stored_hints.h"

namespace tercel {
namespace {

using tools::ChannelMove;

struct Converted {
  formats::Written written;
  formats::MovedPorts moved;
};

Converted through_the_ir(const Model& model, const std::string& format, const ConvertOptions& options) {
  std::vector<Shape> shapes;
  for (const Tensor& input : options.inputs) shapes.emplace_back(input.shape());
  formats::ModelFile file = formats::read_for_writing(model_file(model), format, shapes);
  if (options.signature) {
    file.main = *std::ranges::find(file.signatures, *options.signature, &formats::Entry::name);
    file.signatures.clear();
    file.hints = {};
    file.about.properties.clear();
  }
  formats::WriteOptions how{.format = format, .exposes_state = options.expose_state};
  if (format != "tflite" && format != "circle") how.properties = vision::hints_as_properties(file.hints);

  Converted converted;
  if (options.channels != Channels::kAsTheyAre)
    converted.moved = formats::move_channels(file, options.channels == Channels::kLast);
  const bool is_foreign = format != "tflite" && format != "circle";
  const bool stops_rounding =
      is_foreign && formats::quantizes(model_file(model).main.graph) && !formats::quantizes(file.main.graph);
  converted.written = formats::write_model(std::move(file), how);
  if (stops_rounding)
    converted.written.notes.emplace_back(
        "integer rounding differs: layers that quantized their input in each run now compute in floats");
  return converted;
}

struct Trial {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

// Not every size suits a model with open dimensions.
Trial run_source(const Model& model, const std::vector<Tensor>& given) {
  constexpr std::array kOpenSizes{64, 224, 512, 1};
  Session session(model);
  if (!given.empty()) return {given, session.run(given)};
  for (const int size : kOpenSizes) {
    try {
      const std::vector<Tensor> inputs = seeded_inputs(model, default_shapes(model, size));
      const std::vector<Tensor>& outputs = session.run(inputs);
      const auto is_empty = [](const Tensor& tensor) { return tensor.size() == 0; };
      if (std::ranges::all_of(outputs, is_empty) && std::ranges::none_of(inputs, is_empty)) {
        fail(ErrorKind::kInvalidInput, "its outputs are empty");
      }
      return {inputs, outputs};
    } catch (const Error&) {
      if (size == kOpenSizes.back()) throw;
    }
  }
  return {};
}

double difference_from(const Model& source, const Trial& trial, const Model& target, const formats::MovedPorts& moved,
                       Channels channels) {
  const auto move_of = [](const std::vector<bool>& ports, size_t index, bool to_last) {
    return index >= ports.size() || !ports[index] ? ChannelMove::kNone
           : to_last                              ? ChannelMove::kToLast
                                                  : ChannelMove::kToFirst;
  };
  // Both models have the same integers at their ports, though only one may say what they stand for.
  const auto plain = [](TensorInfo info) {
    info.quantization = {};
    return info;
  };
  std::vector<Tensor> inputs;
  for (const TensorInfo& port : target.inputs()) {
    const size_t i = inputs.size();
    if (i < trial.inputs.size()) {
      inputs.push_back(tools::adapted(trial.inputs[i], plain(source.inputs()[i]), plain(port),
                                      move_of(moved.inputs, i, channels == Channels::kLast)));
      continue;
    }
    // State that has become an input, under the name of its variable.
    const Tensor& first = model_file(source).initial_state.at(std::stoul(port.name.substr(port.name.find('_') + 1)));
    inputs.push_back(tools::adapted(first, {.dtype = first.dtype()}, plain(port), ChannelMove::kNone));
  }

  Session session(target);
  const std::vector<Tensor>& outputs = session.run(inputs);
  double difference = 0;
  for (size_t i = 0; i < trial.outputs.size(); ++i) {
    const TensorInfo& port = source.outputs()[i];
    const Tensor got = tools::adapted(outputs[i], plain(target.outputs()[i]), plain(port),
                                      move_of(moved.outputs, i, channels != Channels::kLast));
    difference = std::max(difference, tools::relative_error(tools::real_values(got, port.quantization),
                                                            tools::real_values(trial.outputs[i], port.quantization)));
  }
  return difference;
}

Model from_memory(const std::string& bytes) { return Model::from_bytes(std::as_bytes(std::span(bytes))); }

Conversion convert_model(const std::filesystem::path& path, const Bytes& contents, const std::string& format,
                         const ConvertOptions& options, std::string& bytes) {
  const auto load = [&] {
    const Model whole = model_of("", formats::read_model(contents, {path}));
    return options.signature ? with_signature(whole, *options.signature) : whole;
  };
  const bool changes_ports = options.channels != Channels::kAsTheyAre || options.signature || options.expose_state;
  std::optional<std::string> transcoded = changes_ports ? std::nullopt : formats::transcode(contents, format);

  // What is transcoded needn't be a model that Tercel can run.
  std::optional<Model> source;
  std::optional<Trial> trial;
  std::string obstacle;
  if (!transcoded) source = load();
  try {
    if (!source) source = load();
    trial = run_source(*source, options.inputs);
  } catch (const Error& error) {
    if (source && !options.inputs.empty()) throw;
    obstacle = error.what();
  }

  Converted converted = transcoded ? Converted{{*std::move(transcoded)}} : through_the_ir(*source, format, options);
  bytes = std::move(converted.written.bytes);
  Conversion conversion{.notes = std::move(converted.written.notes)};
  if (!trial) {
    conversion.notes.push_back(text("the models were not compared, since the source can't be run",
                                    source ? " on made-up inputs: " : ": ", obstacle));
    return conversion;
  }
  conversion.difference = in_context("the converted model doesn't run", [&] {
    return difference_from(*source, *trial, from_memory(bytes), converted.moved, options.channels);
  });
  return conversion;
}

}  // namespace

Conversion convert(const std::filesystem::path& source, const std::filesystem::path& target,
                   const ConvertOptions& options) {
  const std::string format = formats::format_for(target);
  std::error_code ignored;
  if (std::filesystem::equivalent(source, target, ignored)) {
    fail(ErrorKind::kInvalidInput, printable(target.string()), ": it is the source, which is never replaced");
  }
  std::string bytes;
  Conversion conversion = guarded(printable(source.string()), [&] {
    return convert_model(source, Bytes::of_file(source.string()), format, options, bytes);
  });
  files::write_file(target, bytes);
  return conversion;
}

}  // namespace tercel
