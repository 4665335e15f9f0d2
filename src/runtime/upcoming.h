#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tercel::runtime {

// Memory that will soon be needed. Kernels that are bound by arithmetic take it piece by piece, and prefetch it.
class Upcoming {
 public:
  static constexpr size_t kMaxRanges = 8;

  void add(const std::byte* start, int64_t bytes) {
    if (bytes > 0 && end_ < kMaxRanges) ranges_[end_++] = {start, static_cast<size_t>(bytes)};
  }

  std::span<const std::byte> take(int64_t most_bytes) {
    if (next_ == end_) return {};
    std::span<const std::byte>& range = ranges_[next_];
    const auto piece = range.first(std::min<size_t>(most_bytes, range.size()));
    range = range.subspan(piece.size());
    if (range.empty()) ++next_;
    return piece;
  }

 private:
  std::array<std::span<const std::byte>, kMaxRanges> ranges_;
  size_t next_ = 0;
  size_t end_ = 0;
};

}  // namespace tercel::runtime
