// What the project's own tools ask of a model beyond the public API. Not installed, and free to change.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/formats.h"
#include "runtime/profile.h"
#include "tercel/model.h"
#include "tercel/session.h"

namespace tercel {

// What the reader made of the file.
const formats::ModelFile& model_file(const Model& model);

// The file's path, for messages; empty for a model from bytes.
const std::string& source_of(const Model& model);

// The model with one of its signatures as its main graph. Throws if it has none of that name.
Model with_signature(const Model& model, std::string_view name);

using InputShapes = std::vector<std::vector<int64_t>>;

// A graph that was made some other way than by a reader, as a model.
Model model_of(const std::string& source, formats::ModelFile file);

// Opens a model as Model::load does, but takes its contents as they are given.
Model model_from(const Bytes& contents, const formats::ReadOptions& options);

// The optimised graph for inputs like these, which are checked as a session checks them. Their elements are not read.
ir::Graph specialized_graph(const Model& model, std::span<const Tensor> inputs);

struct Footprint {
  int64_t multiply_adds = 0;
  int64_t weight_bytes = 0;  // As the file stores them.
  int64_t arena_bytes = 0;   // For all intermediate results of one session.
  bool complete = true;      // False if sizes that depend on data are left out.
};

// What one run on inputs of these shapes costs. Runs nothing and packs nothing.
Footprint footprint(const Model& model, const InputShapes& shapes);

enum class GraphStage { kAsRead, kOptimized };

// The model's IR, one node a line.
std::string graph_text(const Model& model, GraphStage stage);

using runtime::StepProfile;

// Runs the session once and times each step.
std::vector<StepProfile> profile(Session& session, std::span<const Tensor> inputs);

}  // namespace tercel
