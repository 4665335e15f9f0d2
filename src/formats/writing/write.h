// Writing a model in any format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/formats.h"

namespace tercel::formats {

// How large float weights are stored. The arithmetic stays float32.
enum class WeightStorage {
  kLossless,  // As float16 where that holds them exactly, else as float32.
  kFloat32,
  kFloat16,
  kInt8,  // With a scale for each filter.
};

struct WriteOptions {
  std::string format;
  WeightStorage weights = WeightStorage::kLossless;
  // Makes each variable an input and an output. A format that can't hold state otherwise starts every run afresh.
  bool exposes_state = false;
  // Added to those of the model's `about`, or put in their place.
  std::map<std::string, std::string> properties;
};

struct Written {
  std::string bytes;
  std::vector<std::string> notes;  // What the format holds in another way, or not at all.
};

// The format that the path's extension names. Throws if it names none.
std::string format_for(const std::filesystem::path& path);

// A file read again, as `write_model` takes it. For a model whose dimensions are only defaults, those in which
// `shapes` differ from them are left open. With a `format` of "", nothing in the graphs is bound to one format.
ModelFile read_for_writing(const ModelFile& file, const std::string& format, std::span<const Shape> shapes = {});

// Whether the graph rounds reals to integers anywhere.
bool quantizes(const ir::Graph& graph);

// The graphs are those of `read_for_writing`, or any others in which what is quantized stands between Dequantize and
// Quantize. They needn't be optimised. Throws an Error of kind kUnsupported that lists all that can't be written.
Written write_model(ModelFile model, const WriteOptions& options);

// Leaves out what the file's hints were read from, for a model that they no longer describe.
void drop_hints(ModelFile& model);

// For each input and output, whether its channels have moved.
struct MovedPorts {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

// Transposes the main graph's images that have their channels on the other side. Its signatures are left out.
MovedPorts move_channels(ModelFile& model, bool to_last);

// A TFLite file as Circle or the reverse, table by table. Nothing for any other pair, and for a Circle file with
// operators that TFLite lacks.
std::optional<std::string> transcode(const Bytes& contents, const std::string& format);

}  // namespace tercel::formats
