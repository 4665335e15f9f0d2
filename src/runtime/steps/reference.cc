#include <memory>

#include "runtime/by_samples.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {
namespace {

// The operands or the results of a node.
struct Views {
  std::vector<ir::View> views;
  std::vector<Slot> slots;
  int64_t first_sample = 0;

  Views(Binding& binding, const ir::ValueIds& ids) {
    for (const ir::ValueId id : ids) {
      views.push_back(id == ir::kNoValue ? ir::View() : ir::View(binding[id].type, nullptr));
      slots.push_back(binding.slot_of(id));
    }
  }

  std::span<const ir::View> in(const Task& task) {
    for (size_t i = 0; i < views.size(); ++i) {
      views[i].data = task.at(slots[i]);
      if (first_sample > 0) views[i].data = views[i].at(first_sample * strides_of(views[i].shape)[0]);
    }
    return views;
  }

  // Narrows each to some indices of its first axis.
  void keep(Interval samples) {
    for (ir::View& view : views) view.shape[0] = samples.size();
    first_sample = samples.begin;
  }
};

void bind_by_samples(Binding& binding) {
  struct Part {
    Views operands;
    Views results;
    ir::Workspace workspace;
  };
  const ir::Node& node = binding.head();
  const int64_t samples = binding.operand(0).type.shape()[0];
  const int64_t tasks = binding.tasks_for(samples, nanoseconds_to_move(8 * binding.operand(0).type.byte_size()));
  const auto parts = std::make_shared<std::deque<Part>>();
  for (int64_t i = 0; i < tasks; ++i) {
    Part& part = parts->emplace_back(Part{Views(binding, node.inputs), Views(binding, node.outputs)});
    part.operands.keep(even_part(samples, tasks, i));
    part.results.keep(even_part(samples, tasks, i));
  }
  binding.emit({.kernel = node.op.describe(), .tasks = tasks, .run = [op = node.op, parts](const Task& task) {
                  Part& part = (*parts)[task.index];
                  op.evaluate(part.operands.in(task), part.results.in(task), part.workspace);
                }});
}

}  // namespace

void bind_reference_kernel(Binding& binding) {
  const ir::Node& node = binding.head();
  if (node.op.is<BySamples>()) return bind_by_samples(binding);
  binding.emit({.kernel = "reference " + node.op.describe(),
                .run = [op = node.op, operands = Views(binding, node.inputs), results = Views(binding, node.outputs),
                        workspace = std::make_shared<ir::Workspace>()](const Task& task) mutable {
                  op.evaluate(operands.in(task), results.in(task), *workspace);
                }});
}

}  // namespace tercel::runtime
