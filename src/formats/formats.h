#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "formats/hints.h"
#include "ir/graph.h"
#include "tercel/custom.h"

namespace tercel::formats {

// For a graph without state whose inputs' dimensions are only defaults.
struct Resizing {
  // The graph for inputs of other dimensions, which may be open. It shares the constants. Throws as a reader does.
  std::function<ir::Graph(std::span<const ir::Dims> inputs)> read;
  std::vector<bool> any_rank;  // For each input, whether even its rank is only a default.
};

// A graph that a session can run. State is explicit: the graph's last inputs are the values that some of the model's
// variables have before a run, and its last outputs those that they have after it.
struct Entry {
  std::string name;
  ir::Graph graph;
  std::vector<size_t> state;  // Which variables these are.
  // If not 0, the first size of every input that the graph was made for, which a caller may try to change.
  int64_t batch = 0;
  std::shared_ptr<const Resizing> resizing;
  size_t graph_index = 0;  // Entries with the same one differ only in the names and the order of their ports.

  // The caller's.
  std::span<const ir::Port> inputs() const { return std::span(graph.inputs).first(graph.inputs.size() - state.size()); }
  std::span<const ir::Port> outputs() const {
    return std::span(graph.outputs).first(graph.outputs.size() - state.size());
  }
};

struct ReadOptions {
  std::optional<std::filesystem::path> path;  // Of the model's file, if it is one.
  CustomOperators custom_operators;
  // If there are any, the shapes of a TFLite model's inputs, in place of those that it declares.
  std::vector<Shape> input_shapes;
  // The format that the graphs are to be written in; empty if they are to run. A quantized operator is then read as
  // the one on reals that it stands for, between Dequantize and Quantize, which keeps its scales.
  std::string written_as;

  // The only one from which weights in other files may be read.
  std::optional<std::filesystem::path> folder() const { return path ? std::optional(path->parent_path()) : path; }
};

// What a file says about itself. It is all views of the file.
struct About {
  std::string_view producer;
  std::string_view domain;
  std::string_view description;
  std::string_view graph_name;
  std::string_view graph_description;
  int64_t version = 0;
  std::map<std::string_view, std::string_view> properties;  // Text in ONNX, and any bytes in TFLite.
};

// What a reader makes of a file.
struct ModelFile {
  std::string format;
  Entry main;
  std::vector<Entry> signatures;
  std::vector<Tensor> initial_state;
  std::map<std::string, int64_t> operator_counts;  // Under the format's own names.
  Hints hints;
  About about;
  // If the main graph has been read for open dimensions in place of its defaults: those, for each input.
  std::vector<ir::Dims> default_dims;
  // With these, it can be read again.
  Bytes contents;
  ReadOptions options;
};

// Verifies and reads a model of any format, told by its content. Constants point into `bytes`. Each entry's inputs have
// unique, printable names, and so have its outputs.
ModelFile read_model(const Bytes& bytes, const ReadOptions& options);

}  // namespace tercel::formats
