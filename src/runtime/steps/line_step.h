#pragma once

#include "runtime/binding.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {

// A step whose tasks share out the lines, in at most `most_tasks`.
inline void emit_lines(Binding& binding, std::string name, LineKernel kernel, int64_t most_tasks = INT64_MAX) {
  const auto lines = std::make_shared<const LineKernel>(std::move(kernel));
  const auto run = [&k = *lines](const Task& task) {
    for_each_group(task.share_of(k.images * k.axis.output), k.axis.output, [&](int64_t image, Interval part) {
      k.run(task, {{task.at(k.input) + image * k.axis.input * k.input_line_bytes, k.input_line_bytes},
                   task.at(k.output) + image * k.axis.output * k.output_line_bytes,
                   image,
                   part});
    });
  };
  binding.emit({std::move(name),
                binding.tasks_for(std::min(most_tasks, lines->images * lines->axis.output), lines->nanoseconds),
                lines->scratch_bytes, run, true, lines});
}

}  // namespace tercel::runtime
