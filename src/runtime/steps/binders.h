// Kernel choice. Each binder takes the groups that its kernels suit, and leaves the others alone.
#pragma once

#include "runtime/binding.h"

namespace tercel::runtime {

// Tries every binder in turn.
bool bind_fast_kernel(Binding& binding);

// For any group of one node.
void bind_reference_kernel(Binding& binding);

bool bind_arg_reduce(Binding& binding);
bool bind_binary(Binding& binding);
bool bind_broadcast(Binding& binding);
bool bind_byte_binary(Binding& binding);
bool bind_byte_reduce(Binding& binding);
bool bind_cast(Binding& binding);
bool bind_concat(Binding& binding);
bool bind_attention(Binding& binding);
bool bind_layer_norm(Binding& binding);
bool bind_conv(Binding& binding);
bool bind_conv_transpose(Binding& binding);
bool bind_depthwise(Binding& binding);
bool bind_expression(Binding& binding);
bool bind_fixed_softmax(Binding& binding);
bool bind_gather(Binding& binding);
bool bind_integer_bilinear(Binding& binding);
bool bind_lrn(Binding& binding);
bool bind_integer_depthwise(Binding& binding);
bool bind_winograd(Binding& binding);
bool bind_integer_winograd(Binding& binding);
bool bind_matmul(Binding& binding);
bool bind_pad(Binding& binding);
bool bind_pool(Binding& binding);
bool bind_quantization(Binding& binding);
bool bind_recurrent(Binding& binding);
bool bind_reduce(Binding& binding);
bool bind_requantize(Binding& binding);
bool bind_resize(Binding& binding);
bool bind_scatter(Binding& binding);
bool bind_select(Binding& binding);
bool bind_slice(Binding& binding);
bool bind_softmax(Binding& binding);
bool bind_table(Binding& binding);
bool bind_transpose(Binding& binding);

}  // namespace tercel::runtime
