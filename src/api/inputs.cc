#include "api/inputs.h"

#include <algorithm>

#include "base/check.h"

namespace tercel {

void check_inputs(const ir::Graph& graph, std::span<const ir::Port> ports, std::span<const Tensor> inputs) {
  if (inputs.size() != ports.size()) {
    std::vector<std::string> names;
    for (const ir::Port& port : ports) names.push_back(in_quotes(port.name));
    fail(ErrorKind::kInvalidInput, "expected ", names.size(), names.size() == 1 ? " input (" : " inputs (",
         join(names, ", "), "), got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& expected = graph[ports[i].value].type;
    const Tensor& input = inputs[i];
    if (ir::fits(input, expected)) continue;
    fail(ErrorKind::kInvalidInput, "input ", in_quotes(ports[i].name), ": expected ", expected, ", got ",
         input ? to_text(ir::type_of(input)) : "a null tensor");
  }
}

int64_t other_batch(const formats::Entry& entry, std::span<const Tensor> inputs) {
  if (entry.batch == 0 || inputs.size() != entry.inputs().size()) return 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& type = entry.graph[entry.inputs()[i].value].type;
    if (!inputs[i] || inputs[i].dtype() != type.dtype) return 0;
    const std::span<const int64_t> shape = inputs[i].shape();
    if (shape.empty() || shape.size() != type.dims.size()) return 0;
    if (shape[0] == entry.batch || type.dims[0].is(shape[0]) || shape[0] != inputs[0].shape()[0]) return 0;
    if (!std::ranges::equal(std::span(type.dims).subspan(1), shape.subspan(1), &ir::Dim::may_be)) return 0;
  }
  return inputs.empty() ? 0 : inputs[0].shape()[0];
}

bool leaves_batch_open(const formats::Entry& entry) {
  return std::ranges::none_of(entry.inputs(),
                              [&](const ir::Port& port) { return entry.graph[port.value].dims()[0].is_number(); });
}

void refuse_batch(const formats::Entry& entry, std::span<const Tensor> inputs, std::string_view obstacle) {
  std::string misfit = "the inputs have another batch";
  try {
    check_inputs(entry.graph, entry.inputs(), inputs.first(entry.inputs().size()));
  } catch (const Error& error) {
    misfit = error.what();
  }
  fail(ErrorKind::kInvalidInput, misfit, "; the batch can't change: ", obstacle);
}

}  // namespace tercel
