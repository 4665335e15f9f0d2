#include "runtime/steps/tiling.h"

#include <algorithm>

namespace tercel::runtime {
namespace {

// Weights up to this size stay in the second-level cache from block to block.
constexpr int64_t kResidentWeightBytes = 256 << 10;
// The input and output of a block. With resident weights it is small, so that its output is written while nearby;
// otherwise it is large, since every block streams all the weights.
constexpr int64_t kSmallBlockBytes = 32 << 10;
constexpr int64_t kLargeBlockBytes = 256 << 10;
// Every tile height divides it.
constexpr int64_t kRowGranule = 24;

double imbalance(int64_t items, int64_t threads) {
  return static_cast<double>(round_up(items, threads)) / static_cast<double>(items);
}

}  // namespace

Tiling::Tiling(const Binding& binding, const ProductSize& size) : size_(size) {
  const bool weights_stay = size.weight_bytes <= kResidentWeightBytes;
  const int64_t fitting = weights_stay ? kSmallBlockBytes / (size.input_bytes_per_line + size.output_bytes_per_line)
                                       : kLargeBlockBytes / size.input_bytes_per_line;
  const auto whole = [&](int64_t lines) {
    return std::clamp<int64_t>(size.rows_per_line == 1 ? round_up(lines, kRowGranule) : lines, 1, size.lines);
  };
  const int64_t block = whole(std::max({fitting, divide_up(2 * kRowGranule, size.rows_per_line), 4 * size.halo_lines}));
  block_lines_ =
      binding.choose("block lines", block, {whole(block / 4), whole(block / 2), whole(2 * block), whole(4 * block)});

  const int64_t threads = binding.threads_for(size.nanoseconds);
  if (threads == 1) return;

  // Threads that share out the lines each read all the weights, and those that share out the panels all the input.
  const int64_t lines = size.images * size.lines;
  const bool weights_dominate = size.weight_bytes > 2 * lines * size.input_bytes_per_line;
  const double preference = weights_dominate ? 1.1 : 0.8;
  const bool by_panels = imbalance(size.panels, threads) < preference * imbalance(lines, threads);
  if (binding.choose("share panels", by_panels, {0, size.panels > 1}) == 1) {
    panel_parts_ =
        size.halo_lines > 0 ? std::min(threads, size.panels) : binding.tasks_for(size.panels, size.nanoseconds);
    line_parts_ = std::min(lines, threads / std::min(threads, panel_parts_));
  } else {
    const int64_t most = std::max(lines / block_lines_ / threads, int64_t{1}) * threads;
    line_parts_ = std::min(lines, binding.tasks_for(most, size.nanoseconds));
  }
}

}  // namespace tercel::runtime
