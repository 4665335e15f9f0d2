#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "formats/formats.h"
#include "formats/refusals.h"
#include "formats/tflite/file.h"
#include "formats/tflite/state.h"

namespace tercel::formats::tflite {

// What the subgraphs of one file share while they are read.
struct Reading {
  const File& file;
  const ReadOptions& options;
  Refusals refusals;
  Variables variables;

  // By their bytes and type, so that weights are packed once however many tensors and signatures use them.
  std::map<std::tuple<uint32_t, const schema::Sparsity*, schema::TensorType, std::string>, ir::Constant::Ptr> constants;
  // The variables that each branch or loop has been seen to assign.
  std::map<const schema::Operator*, std::set<size_t>> assigned;
  // A subgraph may be read many times, but each of its operators counts once as refused.
  std::set<const schema::Operator*> refused;

  std::vector<const schema::Subgraph*> callers;  // The subgraphs that are being read, outermost first.
  bool initializing = false;                     // Whether the graph is one that runs while the model loads.

  std::set<const schema::Subgraph*> seen;
  uint64_t allowance = 200'000;  // The tensors and operands that may yet be read. Each new subgraph adds to it.

  void refuse(const schema::Operator& op, const std::string& what) {
    if (refused.insert(&op).second) refusals.add(what);
  }
  // Throws once too much has been read: subgraphs that each call the next twice describe an enormous graph.
  void count_work(const schema::Subgraph& subgraph);
};

// The graph that operators are read into.
struct Scope {
  Reading& reading;
  ir::Builder& b;
  State& state;
};

}  // namespace tercel::formats::tflite
