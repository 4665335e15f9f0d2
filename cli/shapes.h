// Concrete input shapes for a model that is given no inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/diagnostics.h"
#include "tercel/model.h"

namespace tercel::cli {

// Whether an argument may change a first dimension that the model fixes, as arrays may. That is checked later.
enum class Batch { kAsDeclared, kAny };

// The model's inputs, with the sizes that the --shape arguments give. A size also goes to open dimensions of the same
// name in other inputs. If nothing but leading dimensions stays open, those become 1, and a message says so.
std::vector<TensorInfo> bind_shapes(const Model& model, const std::vector<std::string>& arguments,
                                    Batch batch = Batch::kAsDeclared);

// Nothing if a dimension is open.
std::optional<InputShapes> shapes_of(const std::vector<TensorInfo>& inputs);

// Throws if a dimension is open.
InputShapes require_shapes(const std::vector<TensorInfo>& inputs);

// Names the inputs that have open dimensions, and says how to close them.
std::string open_shapes_advice(const std::vector<TensorInfo>& inputs);

}  // namespace tercel::cli
