#include "shapes.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/check.h"
#include "commands.h"
#include "inputs.h"
#include "print.h"

namespace tercel::cli {
namespace {

bool is_open(const TensorInfo& input, size_t first_axis = 0) {
  for (size_t axis = first_axis; axis < input.shape.size(); ++axis) {
    if (input.shape[axis] == TensorInfo::kOpen) return true;
  }
  return false;
}

std::vector<int64_t> parse_sizes(std::string_view argument) {
  const size_t equals = argument.rfind('=');
  std::vector<int64_t> sizes;
  const char* const end = argument.data() + argument.size();
  bool valid = equals != std::string_view::npos;
  // Each size follows a separator: first the '=', then a comma.
  for (const char* at = valid ? argument.data() + equals : end; valid && at != end;) {
    at = std::from_chars(at + 1, end, sizes.emplace_back(-1)).ptr;
    valid = sizes.back() >= 0 && (at == end || *at == ',');
  }
  if (!valid) throw UsageError("--shape: expected the form NAME=1,3,320,320, got " + in_quotes(argument));
  return sizes;
}

void apply_argument(const Model& model, std::string_view argument, Batch batch, std::vector<TensorInfo>& inputs) {
  const std::vector<int64_t> sizes = parse_sizes(argument);
  const std::optional<Assignment> named = find_assignment(model, argument);
  if (!named) refuse_unknown_name(model, argument);
  TensorInfo& input = inputs[named->input];
  const formats::Resizing* const resizing = model_file(model).main.resizing.get();
  const auto allows = [&](int64_t declared, int64_t size) {
    return resizing != nullptr || declared == TensorInfo::kOpen || declared == size;
  };
  if (batch == Batch::kAny && model_file(model).main.batch != 0 && !input.shape.empty()) input.shape[0] = sizes[0];
  if (!std::ranges::equal(input.shape, sizes, allows) && (resizing == nullptr || !resizing->any_rank[named->input])) {
    fail(ErrorKind::kInvalidInput, "--shape of input ", in_quotes(input.name), ": expected ", type_text(input),
         ", got ", sizes);
  }
  input.shape = sizes;
  input.dimension_names.resize(sizes.size());
}

void share_named_sizes(std::vector<TensorInfo>& inputs) {
  std::map<std::string, int64_t> sizes;
  for (const TensorInfo& input : inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const std::string& name = input.dimension_names[axis];
      if (!name.empty() && input.shape[axis] != TensorInfo::kOpen) sizes.emplace(name, input.shape[axis]);
    }
  }
  for (TensorInfo& input : inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const auto known = sizes.find(input.dimension_names[axis]);
      if (input.shape[axis] == TensorInfo::kOpen && known != sizes.end()) input.shape[axis] = known->second;
    }
  }
}

}  // namespace

std::vector<TensorInfo> bind_shapes(const Model& model, const std::vector<std::string>& arguments, Batch batch) {
  std::vector<TensorInfo> inputs = model.inputs();
  for (const std::string& argument : arguments) apply_argument(model, argument, batch, inputs);
  share_named_sizes(inputs);
  if (std::any_of(inputs.begin(), inputs.end(), [](const TensorInfo& input) { return is_open(input, 1); })) {
    return inputs;
  }
  for (TensorInfo& input : inputs) {
    if (!is_open(input)) continue;
    input.shape[0] = 1;
    print_message(text("taking the open first dimension of ", in_quotes(input.name), " as 1; --shape sets another"));
  }
  return inputs;
}

std::optional<InputShapes> shapes_of(const std::vector<TensorInfo>& inputs) {
  InputShapes shapes;
  for (const TensorInfo& input : inputs) {
    if (is_open(input)) return std::nullopt;
    shapes.push_back(input.shape);
  }
  return shapes;
}

InputShapes require_shapes(const std::vector<TensorInfo>& inputs) {
  const std::optional<InputShapes> shapes = shapes_of(inputs);
  if (!shapes) fail(ErrorKind::kInvalidInput, "without INPUT, ", open_shapes_advice(inputs));
  return *shapes;
}

std::string open_shapes_advice(const std::vector<TensorInfo>& inputs) {
  std::vector<TensorInfo> open = inputs;
  std::erase_if(open, [](const TensorInfo& input) { return !is_open(input); });
  return text("give --shape NAME=SIZE,SIZE,... for the open dimensions of ", ports_text(open));
}

}  // namespace tercel::cli
