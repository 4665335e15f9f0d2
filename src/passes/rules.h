// Local rewrites. A rule is shown a node of the graph being built, whose operands are in their final form. It returns
// a value to use instead of the node's result, or kNoValue.
#pragma once

#include "passes/rewriter.h"

namespace tercel::passes {

// Whether new weights may be derived from those that a graph has.
enum class Weights { kRewrite, kKeep };

using Rule = ValueId (*)(Rewriter& r, const Node& node);

// simplify.cc
ValueId remove_identity(Rewriter& r, const Node& node);
ValueId simplify_reshape(Rewriter& r, const Node& node);
ValueId unflatten_softmax(Rewriter& r, const Node& node);
ValueId drop_unchanged_resize_axes(Rewriter& r, const Node& node);
ValueId put_constant_second(Rewriter& r, const Node& node);
ValueId global_pool_to_mean(Rewriter& r, const Node& node);

// activations.cc
ValueId binary_to_unary(Rewriter& r, const Node& node);
ValueId merge_clamps(Rewriter& r, const Node& node);
ValueId recognize_hard_sigmoid(Rewriter& r, const Node& node);
ValueId recognize_gated_activation(Rewriter& r, const Node& node);

// gelu.cc
ValueId recognize_gelu(Rewriter& r, const Node& node);

// layer_norm.cc
ValueId recognize_layer_norm(Rewriter& r, const Node& node);
ValueId recognize_distributed_layer_norm(Rewriter& r, const Node& node);
ValueId fold_affine_into_layer_norm(Rewriter& r, const Node& node);

// fold_affine.cc
ValueId fold_affine_into_weights(Rewriter& r, const Node& node);
ValueId fold_input_scale_into_weights(Rewriter& r, const Node& node);
ValueId collapse_affine_steps(Rewriter& r, const Node& node);

// dense_layers.cc
ValueId convolution_to_dense_layer(Rewriter& r, const Node& node);
ValueId reshape_before_dense_layer(Rewriter& r, const Node& node);

// fold_padding.cc
ValueId fold_padding(Rewriter& r, const Node& node);

// regroup_conv.cc
ValueId regroup_convolutions(Rewriter& r, const Node& node);

// untranspose_conv.cc
ValueId untranspose_convolution(Rewriter& r, const Node& node);

// tables.cc
ValueId tabulate(Rewriter& r, const Node& node);
ValueId fold_clamping_table(Rewriter& r, const Node& node);

// keep_integers.cc
ValueId delay_dequantize(Rewriter& r, const Node& node);
ValueId quantize_before_concat(Rewriter& r, const Node& node);
ValueId fuse_quantized_binary(Rewriter& r, const Node& node);
ValueId take_shape_of_integers(Rewriter& r, const Node& node);

// Whether broadcasting `dims` against `whole` is certain to leave `whole` as it is.
inline bool fits_within(const ir::Dims& dims, const ir::Dims& whole) {
  return dims.size() <= whole.size() &&
         std::equal(dims.rbegin(), dims.rend(), whole.rbegin(),
                    [](const ir::Dim& dim, const ir::Dim& other) { return dim.is(1) || dim.is(other); });
}

// The node may be null.
inline bool is_binary(const Node* node, BinaryKind kind) {
  const auto* binary = op_of<ir::Binary>(node);
  return binary != nullptr && binary->kind == kind;
}

}  // namespace tercel::passes
