#include "runtime/memory_map.h"

#include <numeric>
#include <utility>

namespace tercel::runtime {

MemoryMap::MemoryMap(const ir::Graph& graph)
    : graph_(graph), concat_parts_(plan::find_concat_parts(graph)), slots_(graph.values.size()) {
  add_block(Home::kNowhere, 0);
  for (int i = 0; i < std::ssize(graph.inputs); ++i) slots_[graph.inputs[i].value] = add_block(Home::kInput, i);
}

Slot MemoryMap::add_block(Home home, int64_t position, int64_t bytes) {
  blocks_.push_back({home, position, {bytes, now_, now_}});
  return add_place({static_cast<int>(blocks_.size() - 1), 0});
}

Slot MemoryMap::add_place(Place place) {
  places_.push_back(place);
  return {static_cast<int>(places_.size() - 1)};
}

Slot MemoryMap::slot_of(ir::ValueId id) {
  if (id == ir::kNoValue) return {};
  const ir::Value& value = graph_[id];
  if (!slots_[id]) slots_[id] = value.constant ? packed({{value.constant}}) : temporary(value.type.byte_size());
  Block& block = blocks_[places_[slots_[id].index].block];
  block.next_to_last_step = std::exchange(block.lifetime.last_step, now_);
  return slots_[id];
}

Slot MemoryMap::overwritable(ir::ValueId id, ir::ValueId result) {
  const Slot slot = slot_of(id);
  if (!slot) return slot;
  const Slot result_slot = slot_of(result);
  overwrites_.emplace_back(places_[slot.index].block, places_[result_slot.index].block);
  return slot;
}

StridedSlot MemoryMap::strided_slot_of(ir::ValueId id) {
  const auto found = concat_parts_.find(id);
  if (found == concat_parts_.end()) return {slot_of(id), graph_[id].type.shape().back()};
  const auto [whole, first_channel] = found->second;
  alias(id, whole, first_channel * static_cast<int64_t>(size_of(graph_[id].dtype())));
  in_concats_.insert(id);
  return {slot_of(id), graph_[whole].type.shape().back()};
}

Slot MemoryMap::temporary(int64_t bytes) { return add_block(Home::kArena, 0, bytes); }

Slot MemoryMap::packed(Packing packing) {
  packings_.push_back(std::move(packing));
  return add_block(Home::kWeights, std::ssize(packings_) - 1);
}

void MemoryMap::alias(ir::ValueId id, ir::ValueId source, int64_t byte_offset) {
  const Place place = places_[slot_of(source).index];
  slots_[id] = add_place({place.block, place.offset + byte_offset});
}

bool MemoryMap::move_to_output(ir::ValueId id, int index) {
  Block& block = blocks_[places_[slot_of(id).index].block];
  if (block.home != Home::kArena || block.lifetime.bytes != graph_[id].type.byte_size()) return false;
  block = {Home::kOutput, index};
  return true;
}

Slot MemoryMap::output_slot(int index) { return add_block(Home::kOutput, index); }

void MemoryMap::merge_times(int first, int last) {
  for (int time = first; time < last; ++time) merged_times_[time] = last;
}

// A result takes the place of an operand that nothing else reads in its step or later. That spares the caches a tensor.
void MemoryMap::share_overwritten_blocks() {
  std::vector<int> heirs(blocks_.size());
  std::iota(heirs.begin(), heirs.end(), 0);
  for (const auto& [operand_index, result_index] : overwrites_) {
    Block& operand = blocks_[operand_index];
    Block& result = blocks_[result_index];
    const int time = merged(result.lifetime.first_step);
    if (operand.home != Home::kArena || result.home != Home::kArena ||
        operand.lifetime.bytes != result.lifetime.bytes || merged(operand.lifetime.last_step) != time ||
        merged(operand.next_to_last_step) == time) {
      continue;
    }
    heirs[operand_index] = result_index;
    result.lifetime.first_step = operand.lifetime.first_step;
    operand.lifetime.bytes = 0;
  }
  for (size_t i = heirs.size(); i-- > 0;) heirs[i] = heirs[heirs[i]];
  for (Place& place : places_) place.block = heirs[place.block];
}

void MemoryMap::lay_out_arena() {
  share_overwritten_blocks();
  std::vector<plan::Lifetime> lifetimes;
  lifetimes.reserve(blocks_.size());
  for (const Block& block : blocks_) {
    lifetimes.push_back({block.lifetime.bytes, merged(block.lifetime.first_step), merged(block.lifetime.last_step)});
  }
  const plan::ArenaLayout layout = plan::lay_out_arena(lifetimes);
  for (size_t i = 0; i < blocks_.size(); ++i) {
    if (blocks_[i].home == Home::kArena) blocks_[i].position = layout.offsets[i];
  }
  arena_bytes_ = layout.bytes;

  addresses_.resize(places_.size());
  for (int slot = 0; slot < std::ssize(places_); ++slot) {
    const Home home = blocks_[places_[slot].block].home;
    if (home == Home::kInput || home == Home::kOutput) slots_of_tensors_.push_back(slot);
  }
}

void MemoryMap::pack_weights(WeightCache& cache, Workers& workers) {
  weights_.resize(packings_.size());
  workers.run(std::ssize(packings_), [&](int64_t i, int /*worker*/) { weights_[i] = cache.get(packings_[i]); });
}

std::byte* const* MemoryMap::resolve(std::byte* arena, std::span<const Tensor> inputs,
                                     std::span<const Tensor> outputs) {
  const auto start_of = [&](const Block& block) -> const void* {
    if (block.home == Home::kArena) return arena + block.position;
    if (block.home == Home::kWeights) return weights_[block.position].data.data();
    return (block.home == Home::kInput ? inputs : outputs)[block.position].data();
  };
  const auto update = [&](int slot) {
    const Place& place = places_[slot];
    addresses_[slot] = static_cast<std::byte*>(const_cast<void*>(start_of(blocks_[place.block]))) + place.offset;
  };

  if (arena == resolved_arena_) {
    for (const int slot : slots_of_tensors_) update(slot);
  } else {
    for (int slot = 1; slot < std::ssize(places_); ++slot) update(slot);
    resolved_arena_ = arena;
  }
  return addresses_.data();
}

}  // namespace tercel::runtime
