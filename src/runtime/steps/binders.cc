#include "runtime/steps/binders.h"

#include <algorithm>

#include "ir/ops/shape.h"

namespace tercel::runtime {
namespace {

bool bind_reshape(Binding& binding) {
  if (!binding.head().op.is<ir::Reshape>()) return false;
  binding.alias_result(binding.head().inputs[0]);
  return true;
}

// Where two suit a group, the more special one comes first.
// clang-format off
constexpr Binder kBinders[] = {
    bind_attention,
    bind_layer_norm,
    bind_depthwise,
    bind_integer_depthwise,
    bind_winograd,
    bind_integer_winograd,
    bind_conv,
    bind_conv_transpose,
    bind_matmul,
    bind_reshape,
    bind_slice,
    bind_broadcast,
    bind_concat,
    bind_pad,
    bind_gather,
    bind_scatter,
    bind_transpose,
    bind_pool,
    bind_resize,
    bind_expression,
    bind_binary,
    bind_select,
    bind_cast,
    bind_softmax,
    bind_reduce,
    bind_arg_reduce,
    bind_lrn,
    bind_recurrent,
    bind_fixed_softmax,
    bind_integer_bilinear,
    bind_byte_binary,
    bind_byte_reduce,
    bind_quantization,
    bind_requantize,
    bind_table,
};
// clang-format on

}  // namespace

bool bind_fast_kernel(Binding& binding) {
  return std::any_of(std::begin(kBinders), std::end(kBinders), [&](Binder binder) { return binder(binding); });
}

}  // namespace tercel::runtime
