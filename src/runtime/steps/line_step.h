#pragma once

#include "base/process.h"
#include "runtime/binding.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {

// A step whose tasks share out the lines, in at most `most_tasks`.
inline void emit_lines(Binding& binding, std::string name, LineKernel kernel, int64_t most_tasks = INT64_MAX) {
  const auto lines = std::make_shared<const LineKernel>(std::move(kernel));
  constexpr double kNanosecondsBetweenPolls = 1e7;
  const auto polls = static_cast<int64_t>(std::clamp(lines->nanoseconds / kNanosecondsBetweenPolls, 1.0, 1e9));
  const auto run = [&k = *lines, stint = divide_up(lines->images * lines->axis.output, polls)](const Task& task) {
    const auto run_part = [&](int64_t image, Interval part) {
      k.run(task, {{task.at(k.input) + image * k.axis.input * k.input_line_bytes, k.input_line_bytes},
                   task.at(k.output) + image * k.axis.output * k.output_line_bytes,
                   image,
                   part});
    };
    const Interval share = task.share_of(k.images * k.axis.output);
    for (int64_t first = share.begin; first < share.end; first += stint) {
      if (first > share.begin) Interrupter::poll();
      for_each_group({first, std::min(first + stint, share.end)}, k.axis.output, run_part);
    }
  };
  binding.emit({std::move(name),
                binding.tasks_for(std::min(most_tasks, lines->images * lines->axis.output), lines->nanoseconds),
                lines->scratch_bytes, run, true, lines});
}

}  // namespace tercel::runtime
