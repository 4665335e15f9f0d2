// `tercel::diff` for models that are open already.
#pragma once

#include "tercel/diff.h"
#include "tercel/model.h"

namespace tercel::tools {

enum class Depth { kOutputs, kLayers };

// Of the main graphs: the options' signature is for `select_signature`.
Difference diff(const Model& a, const Model& b, const DiffOptions& options, Depth depth);

// Makes the signature the main graph of each that has signatures. Throws if one of them lacks it, or neither has any.
void select_signature(Model& a, Model& b, const std::string& signature);

}  // namespace tercel::tools
