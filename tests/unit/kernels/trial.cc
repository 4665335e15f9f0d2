#include "unit/kernels/trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "ir/interpreter.h"
#include "kernels/target.h"
#include "runtime/program.h"

namespace tercel::test {
namespace {

// As a float this is a NaN, so whatever is read before it is written spoils the result.
constexpr int kPoison = 0xFF;

class NeedsTarget : public ::testing::Environment {
  void SetUp() override { kernels::active_target(); }
};
const auto* const kNeedsTarget = ::testing::AddGlobalTestEnvironment(new NeedsTarget);

Tensor before_guard_page(const ir::TensorType& type) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = round_up(type.byte_size(), page);
  void* const start = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* const guard = static_cast<std::byte*>(start) + usable;
  mprotect(guard, page, PROT_NONE);
  std::memset(start, kPoison, usable);
  const std::shared_ptr<void> owner(start, [=](void* memory) { munmap(memory, usable + page); });
  return Tensor::view(type.dtype, type.shape(), guard - type.byte_size(), owner);
}

Tensor run(const ir::Graph& graph, std::span<const Tensor> inputs, const runtime::Chooser& chooser,
           runtime::Machine& machine, runtime::Profile& steps) {
  runtime::WeightCache weights;
  runtime::Program program(graph, machine.workers.count(), chooser);
  program.pack_weights(weights, machine.workers);
  machine.arena.reserve(program.arena_bytes());
  std::memset(machine.arena.data(), kPoison, program.arena_bytes());
  std::memset(machine.scratch.data(), kPoison, std::min<size_t>(machine.scratch.size(), 1 << 16));
  Tensor output = before_guard_page(graph[graph.outputs[0].value].type);
  program.run(machine, inputs, {&output, 1}, &steps);
  return output;
}

}  // namespace

ir::ValueId Trial::input(const Tensor& tensor) {
  inputs_.push_back(before_guard_page(ir::type_of(tensor)));
  std::memcpy(const_cast<void*>(inputs_.back().data()), tensor.data(), tensor.byte_size());
  return b.input("", ir::type_of(tensor));
}

void Trial::force(std::string_view kind, int64_t candidate) {
  chooser = runtime::Chooser([=](const runtime::Choice& choice) {
    return choice.kind == kind && std::ranges::binary_search(choice.candidates, candidate) ? candidate : choice.pick;
  });
}

::testing::AssertionResult Trial::matches(ir::ValueId result, std::string_view kernel, double tolerance) {
  b.output("", result);
  const ir::Graph graph = std::move(b).finish();
  const auto failure = [&] { return ::testing::AssertionFailure() << "seed " << seed_ << "\n" << to_text(graph); };

  static runtime::Machine one_thread(1);
  runtime::Profile steps;
  const Tensor actual = run(graph, inputs_, chooser, one_thread, steps);
  bool found = false;
  for (const runtime::StepProfile& step : steps) {
    if (step.kernel.starts_with("reference")) return failure() << "ran the " << step.kernel;
    found = found || step.kernel.find(kernel) != std::string::npos;
  }
  if (!found) return failure() << "no step is called " << kernel;
  const Tensor expected = ir::interpret(graph, inputs_)[0];
  if (const auto close = is_close(actual, expected, tolerance); !close) return failure() << close.message();

  static runtime::Machine three_threads(3);
  const Tensor shared = run(graph, inputs_, chooser, three_threads, steps);
  if (std::memcmp(actual.data(), shared.data(), actual.byte_size()) != 0)
    return failure() << "differs on three threads";

  std::string taken;
  const runtime::Chooser at_random([&](const runtime::Choice& choice) {
    const int64_t any = choice.candidates[random.between(0, std::ssize(choice.candidates) - 1)];
    const int64_t candidate = chooser(choice.kind, any, choice.candidates);
    taken += text(", ", choice.kind, " ", candidate);
    return candidate;
  });
  if (const auto close = is_close(run(graph, inputs_, at_random, three_threads, steps), expected, tolerance); !close)
    return failure() << close.message() << taken;
  return ::testing::AssertionSuccess();
}

}  // namespace tercel::test
