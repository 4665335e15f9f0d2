// Reading operators for a graph that is to be written again.
#pragma once

#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {

// An operator of the file that goes through the IR whole, because the IR's own would lose its arithmetic or its speed.
// It is only made for a graph that is written as TFLite or Circle. Inputs that are state are absent.
struct Verbatim {
  File file;
  const schema::Subgraph* subgraph;
  const schema::Operator* op;
  std::vector<ir::TensorType> results;

  std::string describe() const { return file.kind_of(*op).name(); }
  std::vector<ir::TensorType> infer(const ir::Operands& /*in*/) const { return results; }
  std::vector<Tensor> run(std::span<const Tensor> /*operands*/, const ir::RunGraph& /*run_graph*/) const {
    unsupported("this graph can only be written");
  }
};

// In place of `lower`.
ir::ValueIds lower_for_writing(const Lowering& lowering, Context& c, const schema::Subgraph& subgraph);

}  // namespace tercel::formats::tflite
