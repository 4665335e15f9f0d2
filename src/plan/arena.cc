#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/check.h"

namespace tercel::plan {
namespace {

// Best fit over an address range that grows at its top. Memory that was just freed is used again at once, while it is
// still in cache.
class Heap {
 public:
  int64_t allocate(int64_t size) {
    const auto fit = gaps_by_size_.lower_bound({size, 0});
    if (fit == gaps_by_size_.end()) {
      const int64_t offset = top_;
      top_ = checked_add(top_, size);
      peak_ = std::max(peak_, top_);
      return offset;
    }
    const auto [gap_size, offset] = *fit;
    remove_gap(offset);
    if (gap_size > size) add_gap(offset + size, gap_size - size);
    return offset;
  }

  void release(int64_t offset, int64_t size) {
    if (gaps_.contains(offset + size)) size += remove_gap(offset + size);
    if (const auto after = gaps_.lower_bound(offset); after != gaps_.begin()) {
      const auto [start, length] = *std::prev(after);
      if (start + length == offset) {
        size += remove_gap(start);
        offset = start;
      }
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      add_gap(offset, size);
    }
  }

  int64_t peak() const { return peak_; }

 private:
  void add_gap(int64_t offset, int64_t size) {
    gaps_[offset] = size;
    gaps_by_size_.insert({size, offset});
  }

  int64_t remove_gap(int64_t offset) {
    const int64_t size = gaps_.extract(offset).mapped();
    gaps_by_size_.erase({size, offset});
    return size;
  }

  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> blocks) {
  // Within a step, blocks are allocated before any is released.
  std::vector<std::tuple<int, bool, size_t>> events;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].bytes == 0) continue;
    events.emplace_back(blocks[i].first_step, false, i);
    events.emplace_back(blocks[i].last_step, true, i);
  }
  std::sort(events.begin(), events.end());

  Heap heap;
  std::vector<int64_t> offsets(blocks.size());
  for (const auto& [step, is_release, block] : events) {
    const int64_t size = round_up(blocks[block].bytes, kCacheLine);
    if (is_release) {
      heap.release(offsets[block], size);
    } else {
      offsets[block] = heap.allocate(size);
    }
  }
  return {std::move(offsets), heap.peak()};
}

}  // namespace tercel::plan
