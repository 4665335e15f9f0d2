#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "plan/arena.h"
#include "plan/concats.h"
#include "runtime/step.h"
#include "runtime/weight_cache.h"
#include "runtime/workers.h"

namespace tercel::runtime {

// Pixels of channels, which may have gaps between them.
struct StridedSlot {
  Slot slot;
  int64_t pixel_stride = 0;
};

// Where each slot of a program points: into the arena, the packed weights, or the tensors of one run. It learns the
// lifetimes from the slots that each group asks for, so a value inside a fused group takes no memory.
class MemoryMap {
 public:
  explicit MemoryMap(const ir::Graph& graph);

  // While binding. See Binding for their meaning.
  void next_group() { ++now_; }
  int now() const { return now_; }
  Slot slot_of(ir::ValueId id);
  Slot overwritable(ir::ValueId id, ir::ValueId result);
  StridedSlot strided_slot_of(ir::ValueId id);
  bool is_in_its_concat(ir::ValueId id) const { return in_concats_.contains(id); }
  Slot temporary(int64_t bytes);
  Slot packed(Packing packing);
  void alias(ir::ValueId id, ir::ValueId source, int64_t byte_offset);

  // Has the value computed straight into output `index`, if it has memory of its own to give up.
  bool move_to_output(ir::ValueId id, int index);
  // The tensor of output `index`, for a step that copies into it.
  Slot output_slot(int index);

  // For steps that are fused: what lay between two takes no memory, and all that one uses is needed throughout.
  void dissolve(Slot slot) { blocks_[places_[slot.index].block].lifetime.bytes = 0; }
  void merge_times(int first, int last);

  // After binding, in this order.
  void lay_out_arena();
  int64_t arena_bytes() const { return arena_bytes_; }
  void pack_weights(WeightCache& cache, Workers& workers);
  // The address of every slot for one run.
  std::byte* const* resolve(std::byte* arena, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

 private:
  enum class Home { kNowhere, kArena, kWeights, kInput, kOutput };
  struct Block {
    Home home = Home::kNowhere;
    int64_t position = 0;  // An offset into the arena, or an index into the others.
    plan::Lifetime lifetime;
    int next_to_last_step = 0;
  };
  struct Place {
    int block = 0;
    int64_t offset = 0;
  };

  Slot add_block(Home home, int64_t position, int64_t bytes = 0);
  Slot add_place(Place place);
  int merged(int time) const { return merged_times_.contains(time) ? merged_times_.at(time) : time; }
  void share_overwritten_blocks();

  const ir::Graph& graph_;
  plan::ConcatParts concat_parts_;
  std::set<ir::ValueId> in_concats_;
  std::vector<Block> blocks_;
  std::vector<Place> places_;                    // By slot.
  std::vector<Slot> slots_;                      // By value.
  std::vector<std::pair<int, int>> overwrites_;  // Blocks that may be one: an operand's and a result's.
  std::vector<Packing> packings_;
  std::vector<Bytes> weights_;
  int now_ = 0;
  std::map<int, int> merged_times_;
  int64_t arena_bytes_ = 0;

  std::vector<std::byte*> addresses_;
  std::vector<int> slots_of_tensors_;  // Those that change with every run.
  std::byte* resolved_arena_ = nullptr;
};

}  // namespace tercel::runtime
