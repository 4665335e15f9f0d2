#pragma once

#include <functional>
#include <vector>

#include "ir/graph.h"
#include "plan/groups.h"
#include "runtime/chooser.h"
#include "runtime/memory_map.h"
#include "runtime/step.h"
#include "runtime/weight_cache.h"

namespace tercel::runtime {

// What a group of nodes is turned into steps with. All shapes are static, no result is empty, and every shape operand
// is `known`. Operands may be empty, and are only aligned to their element size.
class Binding {
 public:
  Binding(const ir::Graph& graph, const plan::Group& group, int threads, const Chooser& chooser, MemoryMap& memory,
          std::vector<Step>& steps)
      : graph_(graph), group_(group), threads_(threads), chooser_(chooser), memory_(memory), steps_(steps) {}

  const plan::Group& group() const { return group_; }
  const ir::Node& head() const { return group_.head(); }
  const ir::Value& operator[](ir::ValueId id) const { return graph_[id]; }
  bool has_operand(size_t index) const { return head().input(index) != ir::kNoValue; }
  const ir::Value& operand(size_t index) const { return graph_[head().input(index)]; }
  const ir::Value& result() const { return graph_[group_.result()]; }

  // The dense elements of a value; the null slot for an absent one.
  Slot slot_of(ir::ValueId id) { return memory_.slot_of(id); }
  Slot operand_slot(size_t index) { return slot_of(head().input(index)); }
  Slot result_slot() { return slot_of(group_.result()); }
  // For a kernel that can leave gaps between pixels, in a group without a residual. If only a concatenation reads the
  // result, this is its place there.
  StridedSlot strided_result() { return memory_.strided_slot_of(group_.result()); }
  bool is_in_its_concat(ir::ValueId id) const { return memory_.is_in_its_concat(id); }
  // For a kernel that reads each element of this operand before it writes that of the result: they may be one.
  Slot overwritable_slot(ir::ValueId id) { return memory_.overwritable(id, group_.result()); }
  Slot residual_slot() { return overwritable_slot(group_.residual); }
  // Arena memory that the steps of this group share.
  Slot temporary(int64_t bytes) { return memory_.temporary(bytes); }
  // Constants in a kernel's own layout. They are packed after binding, and only if no other program has done so.
  Slot packed(Packing packing) { return memory_.packed(std::move(packing)); }
  // Makes the result a part of another value's memory, which needs no step.
  void alias_result(ir::ValueId source, int64_t byte_offset = 0) {
    memory_.alias(group_.result(), source, byte_offset);
  }

  // Returns a cost model's `pick`, unless a benchmark or a test wants one of the `others`.
  int64_t choose(std::string_view kind, int64_t pick, std::vector<int64_t> others) const {
    return chooser_(kind, pick, std::move(others));
  }

  int threads() const { return threads_; }
  // How many threads are worth waking for work that takes about this long on one.
  int threads_for(double nanoseconds) const;
  // How many tasks to cut `items` into, if they take about this long together on one thread.
  int64_t tasks_for(int64_t items, double nanoseconds) const;

  void emit(Step step) { steps_.push_back(std::move(step)); }

 private:
  const ir::Graph& graph_;
  const plan::Group& group_;
  int threads_;
  const Chooser& chooser_;
  MemoryMap& memory_;
  std::vector<Step>& steps_;
};

// The usual estimate for a step that is bound by the bytes that it reads and writes.
constexpr double nanoseconds_to_move(int64_t bytes) { return static_cast<double>(bytes) / 50; }

// Emits the steps for a group and returns true, or returns false before it has asked for any slot.
using Binder = bool (*)(Binding& binding);

}  // namespace tercel::runtime
