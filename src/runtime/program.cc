#include "runtime/program.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/check.h"
#include "base/process.h"
#include "runtime/chains.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {

Program::Program(ir::Graph graph, int threads, Chooser chooser)
    : graph_(std::move(graph)), threads_(threads), chooser_(std::move(chooser)), memory_(graph_) {
  for (const plan::Group& group : plan::find_groups(graph_)) bind(group);
  for (int i = 0; i < std::ssize(graph_.outputs); ++i) bind_output(i);
  fuse_chains();
  memory_.lay_out_arena();
  for (const Step& step : steps_) scratch_bytes_ = std::max(scratch_bytes_, round_up(step.scratch_bytes, kCacheLine));
}

void Program::bind(const plan::Group& group) {
  const ir::ValueIds& results = group.nodes.back()->outputs;
  if (std::all_of(results.begin(), results.end(), [&](ir::ValueId id) { return graph_[id].type.size() == 0; })) return;

  memory_.next_group();
  Binding binding(graph_, group, threads_, chooser_, memory_, steps_);
  if (!in_context(group.head().origin, [&] { return bind_fast_kernel(binding); })) {
    if (group.nodes.size() > 1) {
      for (const ir::Node* node : group.nodes) bind({.nodes = {node}});
      return;
    }
    bind_reference_kernel(binding);
  }
  if (sources_.size() == steps_.size()) return;
  sources_.resize(steps_.size(), {&group.head(), group.result(), 0, memory_.now()});
  for (const ir::Node* node : group.nodes) sources_.back().multiply_adds += multiply_adds(graph_, *node);
}

void Program::bind_output(int index) {
  memory_.next_group();
  const ir::ValueId id = graph_.outputs[index].value;
  const auto input = std::ranges::find(graph_.inputs, id, &ir::Port::value);
  inputs_behind_outputs_.push_back(input != graph_.inputs.end() ? static_cast<int>(input - graph_.inputs.begin()) : -1);
  if (memory_.move_to_output(id, index)) return;
  const auto copy = [from = memory_.slot_of(id), to = memory_.output_slot(index),
                     bytes = graph_[id].type.byte_size()](const Task& task) {
    if (task.at(to) != task.at(from)) std::memcpy(task.at(to), task.at(from), bytes);
  };
  steps_.push_back({.kernel = "copy", .run = copy});
  sources_.push_back({nullptr, id, 0});
}

void Program::fuse_chains() {
  const ir::Uses uses(graph_);
  const auto feeds_only_next = [&](size_t i) {
    const LineKernel* const next = i + 1 < steps_.size() ? steps_[i + 1].lines.get() : nullptr;
    return steps_[i].lines && next != nullptr && steps_[i].lines->output == next->input &&
           uses.count(sources_[i].result) == 1;
  };
  std::vector<Step> steps;
  std::vector<Source> sources;
  for (size_t first = 0, last_linked = 0; first < steps_.size();) {
    for (last_linked = std::max(first, last_linked); feeds_only_next(last_linked);) ++last_linked;
    const size_t length = last_linked > first ? chain_length(std::span(steps_).subspan(first, last_linked - first + 1),
                                                             threads_, chooser_)
                                              : 1;
    Source& source = sources.emplace_back(sources_[first + length - 1]);
    for (size_t i = first; i + 1 < first + length; ++i) {
      memory_.dissolve(steps_[i].lines->output);
      source.multiply_adds += sources_[i].multiply_adds;
    }
    memory_.merge_times(sources_[first].time, source.time);
    steps.push_back(length > 1 ? fuse_chain(std::span(steps_).subspan(first, length), threads_, chooser_)
                               : std::move(steps_[first]));
    first += length;
  }
  steps_ = std::move(steps);
  sources_ = std::move(sources);
}

void Program::run(Machine& machine, std::span<const Tensor> inputs, std::span<const Tensor> outputs, Profile* profile) {
  using Clock = std::chrono::steady_clock;
  machine.arena.reserve(arena_bytes());
  machine.scratch.reserve(checked_mul(scratch_bytes_, machine.workers.count()));
  std::byte* const* const addresses = memory_.resolve(machine.arena.data(), inputs, outputs);

  const auto run_step = [&](const Step& step) {
    const auto run_task = [&, scratch = machine.scratch.data()](int64_t task, int worker) {
      step.run({task, step.tasks, scratch + worker * scratch_bytes_, addresses});
    };
    if (step.parallel) return machine.workers.run(step.tasks, run_task);
    for (int64_t task = 0; task < step.tasks; ++task) run_task(task, 0);
  };

  const size_t first_entry = profile != nullptr ? profile->size() : 0;
  for (size_t i = 0; profile != nullptr && i < steps_.size(); ++i) profile->push_back(describe(i));
  size_t i = 0;
  try {
    for (; i < steps_.size(); ++i) {
      Interrupter::poll();
      const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
      run_step(steps_[i]);
      if (profile != nullptr)
        (*profile)[first_entry + i].seconds = std::chrono::duration<double>(Clock::now() - start).count();
    }
  } catch (const Error&) {
    in_context(sources_[i].head != nullptr ? sources_[i].head->origin : "", [] { throw; });
  }
}

StepProfile Program::describe(size_t step) const {
  const Source& source = sources_[step];
  const ir::Value& result = graph_[source.result];
  return {steps_[step].kernel, printable(result.name), to_text(result.type), source.multiply_adds};
}

int64_t multiply_adds(const ir::Graph& graph, const ir::Node& node) {
  return node.op.multiply_adds(graph.operands(node.inputs), graph[node.output()].type);
}

}  // namespace tercel::runtime
