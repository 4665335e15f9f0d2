// An ONNX model while it is put together. Tensors have numbers, and get their names when it is encoded.
#pragma once

#include "formats/writing/graph_writer.h"
#include "formats/writing/program.h"

namespace tercel::formats::onnx {

using writing::Handle;
using writing::Handles;
using writing::kNoHandle;

// An encoded AttributeProto.
struct Setting {
  std::string message;

  Setting(std::string_view name, std::integral auto number) : Setting(name, static_cast<int64_t>(number)) {}
  Setting(std::string_view name, int64_t number);
  Setting(std::string_view name, double number);
  Setting(std::string_view name, std::string_view word);
  Setting(std::string_view name, const Shape& numbers);
  Setting(std::string_view name, const std::vector<std::string>& words);
};
using Settings = std::vector<Setting>;

struct DraftGraph;

struct DraftNode {
  std::string type;
  Handles inputs;
  Handles outputs;
  Settings settings;
  std::vector<std::pair<std::string, std::shared_ptr<const DraftGraph>>> graphs;
};

struct DraftPort {
  Handle handle;
  ir::TensorType type;
};

struct DraftGraph {
  std::vector<DraftNode> nodes;
  std::vector<DraftPort> inputs;
  std::vector<DraftPort> outputs;
};

struct Draft {
  DraftGraph main;
  std::map<Handle, Tensor> initializers;  // All graphs share them.
};

// ONNX's number for it.
int64_t to_data_type(DType dtype);

// A ModelProto. There is a name for each handle.
std::string encode(const Draft& draft, const std::vector<std::string>& names, const writing::Program& program);

}  // namespace tercel::formats::onnx
