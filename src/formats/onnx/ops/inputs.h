// Inputs and attributes of which more is demanded than their presence.
#pragma once

#include "formats/common/positions.h"
#include "formats/common/term.h"
#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

// An input with one element, as a list of one of the type `dtype`.
ir::ValueId number_input(Context& c, size_t index, DType dtype = DType::kInt64);

// Input `index`, which must have `rank` axes.
Term ranked_input(Context& c, size_t index, int rank);
// The same, for one that must be of a float type.
Term ranked_float_input(Context& c, size_t index, int rank);
// An attribute that counts something. Without a fallback, it must be given.
int64_t positive_attribute(Context& c, std::string_view name, std::optional<int64_t> fallback = {});

}  // namespace tercel::formats::onnx
