// From a model as it was published to the network whose output the loss takes.
#pragma once

#include "formats/formats.h"
#include "tercel/model.h"
#include "train/learner.h"

namespace tercel::train {

struct Objective {
  // It has the constants of the graph that it was made from, and one output: [batch, width].
  ir::Graph network;
  int64_t width = 0;
  std::string obstacle;  // If it takes only one sample at a time: why.
};

// For samples of these shapes, each of which starts from the initial state. For cross-entropy the output is the logits
// before any final softmax, and a single score counts as that of the second of two classes.
Objective objective_of(const formats::ModelFile& file, const ir::Graph& published, std::span<const Shape> shapes,
                       Loss loss);

// Whether the value is made from logits by a softmax, a log-softmax or a sigmoid.
bool follows_logits(const ir::Graph& graph, ir::ValueId value);

// The model, with its batch left open if it fixes one above 1 and can do without.
Model for_single_samples(const Model& model);

}  // namespace tercel::train
