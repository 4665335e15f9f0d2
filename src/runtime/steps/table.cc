// Tables, and whatever else is a function of one byte.
#include "kernels/table.h"

#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/ops/quantized.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/bytes.h"
#include "runtime/steps/elementwise.h"

namespace tercel::runtime {
namespace {

// What the reference kernel gives for each value of an 8-bit type, in order.
Tensor tabulate(const ir::Op& op, DType dtype) {
  Tensor values(dtype, Shape{256});
  for (int i = 0; i < 256; ++i) static_cast<uint8_t*>(values.mutable_data())[i] = i ^ flip_of(dtype);
  ir::Builder b;
  b.output("", b.add(op, {b.input("", ir::type_of(values))}));
  return ir::interpret(std::move(b).finish(), {&values, 1})[0];
}

}  // namespace

bool bind_table(Binding& binding) {
  const ir::Op& op = binding.head().op;
  if (!op.is<ir::Table, ir::Requantize, ir::Unary, ir::Cast>() || binding.group().nodes.size() > 1) return false;
  const DType from = binding.operand(0).dtype();
  const auto* const table = op.as<ir::Table>();
  const auto* const requantize = op.as<ir::Requantize>();
  if (table == nullptr && (!is_byte(from) || (requantize != nullptr && !requantize->is_elementwise()))) return false;

  const Tensor entries = table != nullptr ? table->entries : tabulate(op, from);
  const size_t index_size = size_of(from);
  const size_t entry_size = size_of(entries.dtype());
  const bool maps_bytes = index_size == 1 && entry_size == 1;
  const kernels::TableKernel ramp =
      maps_bytes ? kernels::ramp_kernel(static_cast<const uint8_t*>(entries.data())) : nullptr;
  const kernels::TableKernel kernel = ramp != nullptr ? ramp : kernels::table_kernel(index_size, entry_size);
  if (kernel == nullptr) return false;

  const auto flip = static_cast<unsigned>(-range_of(from).low);
  const int64_t size = binding.result().type.size();
  const double nanoseconds = ramp != nullptr ? 0 : maps_bytes ? 0.05 : 0.3;
  binding.emit({.kernel = ramp != nullptr ? "byte clamp" : "table",
                .tasks = elementwise_tasks(binding, index_size + entry_size, nanoseconds),
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval part = elements_of(task, size);
                  kernel(entries.data(), flip, task.at(x) + part.begin * index_size,
                         task.at(y) + part.begin * entry_size, part.size());
                }});
  return true;
}

}  // namespace tercel::runtime
