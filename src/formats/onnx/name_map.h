#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

namespace tercel::formats::onnx {

// From names, which must outlive it, to values whose addresses don't change. A search reads one small array, where
// std::unordered_map follows pointers: in a large graph, each step of those misses the cache.
template <class T>
class NameMap {
 public:
  // Null if the name is not there.
  T* find(std::string_view name) {
    const uint32_t number = slot_for(name, hash_of(name)).number;
    return number == 0 ? nullptr : &entries_[number - 1].second;
  }

  // False if the name is there already, and keeps its value.
  bool add(std::string_view name, T value) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const uint32_t hash = hash_of(name);
    Slot& slot = slot_for(name, hash);
    if (slot.number != 0) return false;
    entries_.emplace_back(name, std::move(value));
    slot = {hash, static_cast<uint32_t>(entries_.size())};
    return true;
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // Of its entry, counted from 1.
  };

  static uint32_t hash_of(std::string_view name) { return static_cast<uint32_t>(std::hash<std::string_view>()(name)); }

  // The name's own, or else the free one that it would get.
  Slot& slot_for(std::string_view name, uint32_t hash) {
    for (size_t i = hash;; ++i) {
      Slot& slot = slots_[i & (slots_.size() - 1)];
      if (slot.number == 0 || (slot.hash == hash && entries_[slot.number - 1].first == name)) return slot;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number == 0) continue;
      size_t i = slot.hash;
      while (slots_[i & (slots_.size() - 1)].number != 0) ++i;
      slots_[i & (slots_.size() - 1)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two.
  std::deque<std::pair<std::string_view, T>> entries_;
};

}  // namespace tercel::formats::onnx
