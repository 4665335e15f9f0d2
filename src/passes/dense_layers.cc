// Dense layers that a converter has dressed as convolutions or wrapped in reshapes.
#include <algorithm>

#include "passes/rules.h"

namespace tercel::passes {

// conv(reshape(x, [n, 1, 1, c]), w of one tap) -> matmul(the same, w)
ValueId convolution_to_dense_layer(Rewriter& r, const Node& node) {
  const auto* const conv = node.op.as<ir::Conv>();
  if (conv == nullptr || conv->integers || conv->groups != 1 || !r[node.input(1)].constant ||
      r.is_shared(node.input(1)) || op_of<ir::Reshape>(r.producer(node.input(0))) == nullptr) {
    return kNoValue;
  }
  const Shape weights = r[node.input(1)].type.shape();
  for (int axis = 1; axis < weights.rank() - 1; ++axis) {
    if (weights[axis] != 1 || !r[node.input(0)].dims()[axis].is(1)) return kNoValue;
    const ir::WindowAxis window = conv->window.resolve(axis - 1, 1, 1);
    if (window.pad_before != 0 || window.pad_after != 0) return kNoValue;
  }
  const ValueId matrix = r.reshape(node.input(1), {weights[0], weights.back()});
  return r.add(ir::MatMul{.transpose_b = true}, {node.input(0), matrix, node.input(2)});
}

// reshape(matmul(x, w)) -> matmul(reshape(x), w), if the rows stay whole. What follows can then be fused.
ValueId reshape_before_dense_layer(Rewriter& r, const Node& node) {
  const auto* const reshape = node.op.as<ir::Reshape>();
  const Node* const dense =
      reshape != nullptr && !reshape->zero_keeps_size ? r.private_producer(node.input(0)) : nullptr;
  if (op_of<ir::MatMul>(dense) == nullptr || !is_float(r[node.output()].dtype())) return kNoValue;
  const Value& weights = r[dense->input(1)];
  const Value& result = r[node.output()];
  if (!weights.constant || weights.rank() != 2 || weights.type.size() == 0 || result.rank() < 2 ||
      !result.dims().back().is(r[node.input(0)].dims().back())) {
    return kNoValue;
  }
  const int64_t depth = weights.type.shape()[dense->op.as<ir::MatMul>()->transpose_b ? 1 : 0];
  const ValueId sizes = r.add(ir::Cast{DType::kInt64}, {r.reshape(node.input(1), {result.rank()})});
  const ValueId outer = r.pick(sizes, identity_permutation(result.rank() - 1));
  ValueIds inputs = dense->inputs;
  inputs[0] = r.add(*reshape, {inputs[0], r.add(ir::Concat{}, {outer, r.integers(Shape{depth})})});
  return r.add_instead_of(*dense, dense->op, inputs);
}

}  // namespace tercel::passes
