#include "formats/onnx/quantized.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

Tensor contents(const Builder& b, ValueId id, int& budget) {
  constexpr int64_t kMaxSize = 1 << 22;
  const Value& value = b[id];
  if (value.known) return value.known;
  if (value.constant) return value.constant->load();
  const Node* node = b.producer(id);
  if (node == nullptr || node->outputs.size() != 1 || node->op.is_dynamic() || --budget < 0) return {};
  if (!value.type.is_static() || value.type.size() > kMaxSize) return {};
  std::vector<Value> values(node->inputs.size());
  std::vector<const Value*> operands(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (node->inputs[i] == kNoValue) continue;
    values[i] = {.type = b[node->inputs[i]].type, .known = contents(b, node->inputs[i], budget)};
    if (!values[i].known) return {};
    operands[i] = &values[i];
  }
  return evaluate(node->op, Operands(operands))[0];
}

}  // namespace

Tensor constant_contents(const Builder& b, ValueId id) {
  int budget = 16;
  return contents(b, id, budget);
}

}  // namespace tercel::formats::onnx
