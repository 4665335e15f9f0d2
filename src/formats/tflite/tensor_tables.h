// A file's tensors under its own numbers, for programs that were written against TFLite's interpreter.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "tercel/tensor.h"

namespace tercel::formats::tflite {

struct TensorTables {
  struct Row {
    std::string name;
    std::string type;  // As the schema names it.
    std::vector<int32_t> shape;
    std::vector<int32_t> shape_signature;  // Empty if no size is open.
    Quantization quantization;
    Bytes contents;  // Of a dense constant.
  };
  struct Subgraph {
    std::vector<Row> tensors;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
  };
  struct Signature {
    uint32_t subgraph = 0;
    std::map<std::string, uint32_t> inputs;
    std::map<std::string, uint32_t> outputs;
  };

  std::vector<Subgraph> subgraphs;
  std::map<std::string, Signature> signatures;
};

TensorTables read_tensor_tables(const Bytes& bytes);

}  // namespace tercel::formats::tflite
