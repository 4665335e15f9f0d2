#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "ir/graph.h"
#include "plan/groups.h"
#include "runtime/chooser.h"
#include "runtime/memory_map.h"
#include "runtime/profile.h"
#include "runtime/step.h"

namespace tercel::runtime {

// What programs run on. Nothing in it outlasts a run, so all programs of a session use the same.
struct Machine {
  Workers workers;
  Buffer arena;
  Buffer scratch;

  explicit Machine(int threads) : workers(threads) {}
};

// A graph with static shapes as a flat list of bound kernels.
class Program {
 public:
  // Chooses the kernels and plans the memory, but takes none and packs nothing.
  Program(ir::Graph graph, int threads, Chooser chooser = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const ir::Graph& graph() const { return graph_; }
  int64_t arena_bytes() const { return memory_.arena_bytes(); }
  // The index of the input that an output is, or -1. A run may be given the same tensor for both.
  int input_behind_output(size_t index) const { return inputs_behind_outputs_[index]; }

  // Needed once before a run.
  void pack_weights(WeightCache& cache, Workers& workers) { memory_.pack_weights(cache, workers); }

  // Fills `outputs`. Both lists have the graph's types. Adds each step's time to `profile` if there is one.
  void run(Machine& machine, std::span<const Tensor> inputs, std::span<const Tensor> outputs, Profile* profile);

 private:
  // Where a step comes from.
  struct Source {
    const ir::Node* head;  // Null for a copy into an output.
    ir::ValueId result;
    int64_t multiply_adds;  // Those of a group go to its last step.
    int time = 0;           // In the memory map.
  };

  void bind(const plan::Group& group);
  void bind_output(int index);
  void fuse_chains();
  StepProfile describe(size_t step) const;

  ir::Graph graph_;
  int threads_;
  Chooser chooser_;
  MemoryMap memory_;
  std::vector<Step> steps_;
  std::vector<Source> sources_;
  std::vector<int> inputs_behind_outputs_;
  int64_t scratch_bytes_ = 0;
};

int64_t multiply_adds(const ir::Graph& graph, const ir::Node& node);

}  // namespace tercel::runtime
