#include "api/inputs.h"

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

}  // namespace tercel
