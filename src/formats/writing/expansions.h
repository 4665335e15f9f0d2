// The IR's operators in terms of others, for formats that lack them or some of their forms.
#pragma once

#include "formats/writing/graph_writer.h"

namespace tercel::formats::writing {

// In other operators altogether, or without its outermost wrapper. Throws for an operator that is as simple as can be.
Results spell_out(ir::Builder& b, const ir::Node& node);

// Casts the operands of one element type to another, and the results back.
Expansion computed_as(DType from, DType to);

// An operator on images as a ChannelsFirst between transposes.
Results with_channels_first(ir::Builder& b, const ir::Node& node);
// Applies an expansion to what is inside a ChannelsFirst.
Expansion with_channels_last(const Expansion& expansion);

// A copy of a graph's nodes. Returns its outputs.
ir::ValueIds inline_graph(ir::Builder& b, const ir::Graph& graph, const ir::ValueIds& inputs);

// expand_elementwise.cc
Term spell_unary(const ir::Unary& op, Term x);
Term spell_binary(BinaryKind kind, Term a, Term b);
Results spell_quantize(ir::Builder& b, const ir::Node& node);
Results spell_dequantize(ir::Builder& b, const ir::Node& node);
Results spell_scaled(ir::Builder& b, const ir::Node& node);
// An elementwise operator on lists, for formats that broadcast only a few axes.
Results on_lists(ir::Builder& b, const ir::Node& node);

// expand_windows.cc. These keep a Scaled, and take no ChannelsFirst.
//
// A convolution's or a pooling's window with its padding as two full lists, and no ceil_mode. Nothing if the padding
// depends on a size that is open.
std::optional<ir::Window> explicit_window(const Site& site);
// The same for a transposed convolution. Its result's size follows from the window and the output padding.
std::optional<ir::ConvTranspose> explicit_transpose(const Site& site);
// Whether the window has no padding, or is certain to have that of Padding::kSameUpper.
bool is_valid_padding(const Site& site);
bool is_same_padding(const Site& site);
Shape taps_of(const Site& site);
// A convolution or a pooling whose padding is done by a Pad before it.
Results without_padding(ir::Builder& b, const ir::Node& node);
// One on a single spatial axis as one on two.
Results on_two_axes(ir::Builder& b, const ir::Node& node);
// A convolution for each group.
Results without_groups(ir::Builder& b, const ir::Node& node);
// A transposed convolution as a plain one, on an input with zeros between its pixels.
Results spell_conv_transpose(ir::Builder& b, const ir::Node& node);
Results spell_pool(ir::Builder& b, const ir::Node& node);
// A Scaled product with int8 weights that have no zero point. They are rounded anew unless they are such already.
bool has_symmetric_weights(const Site& site);
Results with_symmetric_weights(ir::Builder& b, const ir::Node& node);

// expand_indexing.cc
//
// The indices of a Gather, counted from the front.
Results gather_indices(ir::Builder& b, const ir::Node& node);
// A Gather with batch_dims, and a GatherNd, as a plain Gather.
Results spell_gather(ir::Builder& b, const ir::Node& node);
Results spell_gather_nd(ir::Builder& b, const ir::Node& node);
// The indices of a GatherNd without batch_dims or of a ScatterNd, counted from the front.
Results nd_indices(ir::Builder& b, const ir::Node& node);
// One that replaces, as a Gather if its indices are constant and else as two that add to zeros.
Results spell_scatter(ir::Builder& b, const ir::Node& node);
// By a Slice and a Pad that crops nothing (a PadOutwards if the amounts are open), or by Gather for the other modes.
bool pads_outwards(const Site& site);
Results spell_pad(ir::Builder& b, const ir::Node& node);
// The whole shape of a Broadcast's result.
Results broadcast_shape(ir::Builder& b, const ir::Node& node);
// Both on at most four axes.
Results spell_slice(ir::Builder& b, const ir::Node& node);
Results spell_transpose(ir::Builder& b, const ir::Node& node);
// Whether `other` picks the same samples as the Resize at the site, when it is given the sizes and not any scales.
bool samples_alike(const Site& site, const ir::Resize& other);
// The sizes of a Resize's result along all axes.
Results resized_shape(ir::Builder& b, const ir::Node& node);
Results spell_resize(ir::Builder& b, const ir::Node& node);

// expand_layers.cc
//
// A Softmax along the last axis with a beta of 1, or a TopK of the greatest along the last axis.
Results along_last_axis(ir::Builder& b, const ir::Node& node);
Results spell_softmax(ir::Builder& b, const ir::Node& node);
Results spell_layer_norm(ir::Builder& b, const ir::Node& node);
Results spell_lrn(ir::Builder& b, const ir::Node& node);
Results spell_recurrent(ir::Builder& b, const ir::Node& node);
Results spell_fft(ir::Builder& b, const ir::Node& node);
// An ArgReduce that wants the last of equals, by one that gives the first.
Results spell_arg_reduce(ir::Builder& b, const ir::Node& node);
// A MatMul, and then its bias.
Results without_bias(ir::Builder& b, const ir::Node& node);
// A product of integers as one of float32, which is exact while the sums are below 2^24.
Results spell_integer_product(ir::Builder& b, const ir::Node& node);
// A Loop that stacks nothing, but carries what it has collected.
Results without_stacks(ir::Builder& b, const ir::Node& node);

// expand_detection.cc
Results spell_detection(ir::Builder& b, const ir::Node& node);
// By a SuppressInList for each image and class.
Results spell_suppression(ir::Builder& b, const ir::Node& node);

}  // namespace tercel::formats::writing
