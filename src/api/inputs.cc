#include "api/inputs.h"

#include "base/check.h"

namespace tercel {

void check_inputs(const ir::Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    std::vector<std::string> names;
    for (const ir::Port& port : graph.inputs) names.push_back(in_quotes(port.name));
    fail(ErrorKind::kInvalidInput, "expected ", names.size(), names.size() == 1 ? " input (" : " inputs (",
         join(names, ", "), "), got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& expected = graph[graph.inputs[i].value].type;
    const Tensor& input = inputs[i];
    if (input && input.dtype() == expected.dtype &&
        std::equal(expected.dims.begin(), expected.dims.end(), input.shape().begin(), input.shape().end(),
                   [](const ir::Dim& dim, int64_t size) { return dim.may_be(size); })) {
      continue;
    }
    fail(ErrorKind::kInvalidInput, "input ", in_quotes(graph.inputs[i].name), ": expected ", expected, ", got ",
         input ? to_text(ir::type_of(input)) : "a null tensor");
  }
}

}  // namespace tercel
