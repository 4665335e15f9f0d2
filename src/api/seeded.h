// Inputs for a model that is given none.
#pragma once

#include <vector>

#include "api/diagnostics.h"
#include "tercel/model.h"

namespace tercel {

// The same pseudo-random inputs on every call and machine.
std::vector<Tensor> seeded_inputs(const Model& model, const InputShapes& shapes);

// The declared shapes, with 1 for a first dimension that is open, and `open_size` for any other.
InputShapes default_shapes(const Model& model, int64_t open_size);

}  // namespace tercel
