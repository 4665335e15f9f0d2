#include "manifest.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/check.h"
#include "halide/source_text.h"
#include "json.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;
using Port = halide::Interface::Port;

constexpr std::string_view kFormat = "tercel compile";
constexpr int kVersion = 1;

Json json_of(const Port& port) {
  const Shape shape = port.type.shape();
  return {{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", std::vector(shape.begin(), shape.end())}};
}

DType dtype_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(DType::kComplex64); ++code) {
    if (name_of(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  invalid("there is no element type ", in_quotes(name));
}

Port port_of(const Json& json) {
  const auto shape = json.at("shape").get<std::vector<int64_t>>();
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), "a shape has a negative size");
  return {.name = json.at("name").get<std::string>(), .type = {dtype_named(json.at("dtype")), ir::to_dims(shape)}};
}

bool stays_within(const fs::path& path) {
  return path.is_relative() && path.has_filename() && std::count(path.begin(), path.end(), "..") == 0;
}

Manifest manifest_of(const Json& json) {
  require(json.is_object() && json.value("format", "") == kFormat, "`tercel compile` didn't write this file");
  require(json.at("version") == kVersion, "expected version ", kVersion, ", got ",
          printable(json.at("version").dump()));
  Manifest manifest;
  halide::Interface& interface = manifest.interface;
  json.at("name").get_to(interface.prefix);
  json.at("state_bytes").get_to(interface.state_bytes);
  json.at("workspace_bytes").get_to(interface.workspace_bytes);
  json.at("target").get_to(manifest.target);
  json.at("files").get_to(manifest.files);
  manifest.hints.fault = json.value("metadata_fault", "");
  require(halide::identifier(interface.prefix, "_") == interface.prefix, "the name is no identifier");
  require(std::ranges::all_of(manifest.files, stays_within), "it lists a file outside its folder");

  for (const Json& output : json.at("outputs")) interface.outputs.push_back(port_of(output));
  for (const Json& input : json.at("inputs")) {
    interface.inputs.push_back(port_of(input));
    Quantization& quantization = manifest.input_quantization.emplace_back();
    if (input.contains("scales")) {
      input.at("scales").get_to(quantization.scales);
      input.at("zero_points").get_to(quantization.zero_points);
      input.at("axis").get_to(quantization.axis);
      require(quantization.scales.size() == quantization.zero_points.size(), "expected a zero point for each scale");
    }
    auto& normalisation = manifest.hints.inputs.emplace_back();
    if (input.contains("mean")) {
      input.at("mean").get_to(normalisation.mean);
      input.at("std").get_to(normalisation.std);
    }
  }
  return manifest;
}

}  // namespace

Manifest Manifest::read(const fs::path& folder) {
  const std::string path = (folder / kFile).string();
  return in_context(printable(path), [&] {
    const Bytes file = Bytes::of_file(path);
    const std::string_view characters(reinterpret_cast<const char*>(file.data.data()), file.data.size());
    try {
      return manifest_of(Json::parse(characters));
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      invalid("the file is damaged: ", printable(message.substr(message.find(' ') + 1)));
    }
  });
}

std::string Manifest::contents() const {
  Json json = {{"format", kFormat},
               {"version", kVersion},
               {"name", interface.prefix},
               {"target", target},
               {"inputs", Json::array()},
               {"outputs", Json::array()},
               {"state_bytes", interface.state_bytes},
               {"workspace_bytes", interface.workspace_bytes},
               {"files", files}};
  for (size_t i = 0; i < interface.inputs.size(); ++i) {
    Json& input = json["inputs"].emplace_back(json_of(interface.inputs[i]));
    if (const Quantization& q = input_quantization[i]; !q.scales.empty()) {
      input.update({{"scales", q.scales}, {"zero_points", q.zero_points}, {"axis", q.axis}});
    }
    if (i < hints.inputs.size() && !hints.inputs[i].mean.empty()) {
      input.update({{"mean", hints.inputs[i].mean}, {"std", hints.inputs[i].std}});
    }
  }
  for (const Port& port : interface.outputs) json["outputs"].push_back(json_of(port));
  if (!hints.fault.empty()) json["metadata_fault"] = hints.fault;
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace tercel::cli
