// A trained graph in the place of a model's own.
#pragma once

#include "train/job.h"

namespace tercel::train {

// The names that the model has for its classes, if any.
std::vector<std::string> labels_of(const formats::ModelFile& file);

// `file` with `graph`, whose ports stand for those of its main graph, in the job's format. The data's classes and the
// normalisation of its pixels are stored with it.
formats::Written write_trained(const Job& job, formats::ModelFile file, ir::Graph graph);

}  // namespace tercel::train
