#include <memory>

#include "runtime/steps/binders.h"

namespace tercel::runtime {
namespace {

// The operands or the results of a node.
struct Views {
  std::vector<ir::View> views;
  std::vector<Slot> slots;

  Views(Binding& binding, const ir::ValueIds& ids) {
    for (const ir::ValueId id : ids) {
      views.push_back(id == ir::kNoValue ? ir::View() : ir::View(binding[id].type, nullptr));
      slots.push_back(binding.slot_of(id));
    }
  }

  std::span<const ir::View> in(const Task& task) {
    for (size_t i = 0; i < views.size(); ++i) views[i].data = task.at(slots[i]);
    return views;
  }
};

}  // namespace

void bind_reference_kernel(Binding& binding) {
  const ir::Node& node = binding.head();
  binding.emit({.kernel = "reference " + node.op.describe(),
                .run = [op = node.op, operands = Views(binding, node.inputs), results = Views(binding, node.outputs),
                        workspace = std::make_shared<ir::Workspace>()](const Task& task) mutable {
                  op.evaluate(operands.in(task), results.in(task), *workspace);
                }});
}

}  // namespace tercel::runtime
