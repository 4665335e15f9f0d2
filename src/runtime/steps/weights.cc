#include "runtime/steps/weights.h"

namespace tercel::runtime {

Slot bind_weights(Binding& binding, const WeightLayout& layout) {
  const ir::Constant::Ptr weights = binding.operand(1).constant;
  const ir::Constant::Ptr bias = binding.has_operand(2) ? binding.operand(2).constant : nullptr;
  if (weights && (bias || !binding.has_operand(2))) {
    return binding.packed(
        {{weights, bias}, layout.name, layout.bytes, [layout](std::span<const Tensor> sources, std::byte* target) {
           layout.pack(sources[0].data(), sources[1] ? sources[1].data() : nullptr, {0, layout.parts}, target);
         }});
  }

  const Slot packed = binding.temporary(layout.bytes);
  binding.emit({.kernel = "pack weights",
                .tasks = binding.tasks_for(layout.parts, nanoseconds_to_move(4 * layout.bytes)),
                .run = [layout, packed, weight_slot = binding.operand_slot(1),
                        bias_slot = binding.operand_slot(2)](const Task& task) {
                  layout.pack(task.at(weight_slot), task.at(bias_slot), task.share_of(layout.parts), task.at(packed));
                }});
  return packed;
}

}  // namespace tercel::runtime
