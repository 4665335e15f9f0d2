// A model's input tensors, from the command line or made up.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/diagnostics.h"
#include "tercel/model.h"
#include "vision/image_input.h"

namespace tercel::cli {

struct Assignment {
  size_t input;
  std::string_view value;
};

// Splits NAME=VALUE, if NAME is one of the model's inputs. Both parts may hold a '=' of their own.
std::optional<Assignment> find_assignment(const Model& model, std::string_view argument);

// Throws for an argument that has the form NAME=VALUE, but no input's name.
[[noreturn]] void refuse_unknown_name(const Model& model, std::string_view argument);

// One tensor per input of the model, from the INPUT arguments. Images are made to fit; the types and shapes of
// arrays are left for the session to check.
std::vector<Tensor> read_inputs(const Model& model, const std::vector<std::string>& arguments,
                                const ImageOptions& image_options);

}  // namespace tercel::cli
