// Single operators whose operands broadcast. Float arithmetic is in expression.cc.
#include "kernels/binary.h"

#include "kernels/quantize.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/broadcast.h"
#include "runtime/steps/byte_function.h"
#include "runtime/steps/elementwise.h"

namespace tercel::runtime {
namespace {

// Given the bytes moved and the time spent on arithmetic for each element of the result.
void emit_blocks(Binding& binding, std::string name, BroadcastKernel::BlockFunction function, size_t bytes,
                 double nanoseconds) {
  const BroadcastKernel kernel(binding, binding.head(), std::move(function));
  binding.emit(
      {.kernel = std::move(name),
       .tasks = elementwise_tasks(binding, bytes, nanoseconds),
       .scratch_bytes = kernel.scratch_bytes(),
       .run = [kernel, size = binding.result().type.size(), a = binding.operand_slot(0), b = binding.operand_slot(1),
               c = binding.operand_slot(2), result = binding.result_slot()](const Task& task) {
         kernel({task.at(a), task.at(b), task.at(c)}, task.at(result), elements_of(task, size), task.scratch);
       }});
}

bool bind_blocks(Binding& binding, kernels::BlockKernel kernel) {
  if (kernel == nullptr) return false;
  emit_blocks(binding, binding.head().op.describe(), kernel, 3 * sizeof(float), 0);
  return true;
}

}  // namespace

bool bind_binary(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Binary>();
  if (op == nullptr) return false;
  const DType operands = binding.operand(0).dtype();
  if (operands == DType::kInt32) return bind_blocks(binding, kernels::int32_binary_kernel(op->kind));
  const bool compares_floats = operands == DType::kFloat32 && binding.result().dtype() == DType::kBool;
  return compares_floats && bind_blocks(binding, kernels::binary_kernel(op->kind));
}

bool bind_byte_binary(Binding& binding) {
  const ir::Op& op = binding.head().op;
  if (!op.is<ir::FixedBinary, ir::QuantizedBinary, ir::Binary>()) return false;
  const std::optional<ByteFunction> function =
      ByteFunction::of(op, binding.operand(0).dtype(), binding.operand(1).dtype(), binding.result().type.size());
  if (!function) return false;
  emit_blocks(binding, function->name(), *function, 3, function->nanoseconds());
  return true;
}

bool bind_quantization(Binding& binding) {
  const auto* const quantize = binding.head().op.as<ir::Quantize>();
  if (quantize == nullptr && !binding.head().op.is<ir::Dequantize>()) return false;
  if (binding.operand(1).dtype() != DType::kFloat32) return false;
  return bind_blocks(binding, quantize != nullptr ? kernels::quantize_kernel(quantize->to, quantize->ties)
                                                  : kernels::dequantize_kernel(binding.operand(0).dtype()));
}

bool bind_select(Binding& binding) {
  if (!binding.head().op.is<ir::Select>() || size_of(binding.result().dtype()) != sizeof(uint32_t)) return false;
  return bind_blocks(binding, kernels::select_kernel());
}

}  // namespace tercel::runtime
