#pragma once

#include <span>
#include <string_view>

#include "formats/formats.h"

namespace tercel {

// Throws an Error of kind kInvalidInput, saying what was expected and what came, unless the tensors have the count,
// types and fixed dimensions of these inputs of the graph. Allocates nothing otherwise.
void check_inputs(const ir::Graph& graph, std::span<const ir::Port> ports, std::span<const Tensor> inputs);

// The inputs' first size, if they all have the same, the entry was made for another, and they fit it otherwise. Else 0.
int64_t other_batch(const formats::Entry& entry, std::span<const Tensor> inputs);

// Whether no input has a fixed first size.
bool leaves_batch_open(const formats::Entry& entry);

// Throws for inputs of another batch, which `obstacle` keeps the entry from taking.
[[noreturn]] void refuse_batch(const formats::Entry& entry, std::span<const Tensor> inputs, std::string_view obstacle);

}  // namespace tercel
