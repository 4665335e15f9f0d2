#include "runtime/steps/tiling.h"

#include <algorithm>

#include "kernels/target.h"

namespace tercel::runtime {
namespace {

// Every tile height divides it.
constexpr int64_t kRowGranule = 24;

double imbalance(int64_t items, int64_t threads) {
  return static_cast<double>(round_up(items, threads)) / static_cast<double>(items);
}

}  // namespace

Tiling::Tiling(const Binding& binding, const ProductSize& size) : size_(size) {
  // Small weights stay in the cache from block to block, and so should a block's input and output. Large ones are
  // streamed for every block, so that holds as much input as it can.
  const int64_t cache = kernels::second_level_cache();
  const int64_t fitting = size.weight_bytes <= cache / 4
                              ? cache / 8 / (size.input_bytes_per_line + size.output_bytes_per_line)
                              : cache / 4 / size.input_bytes_per_line;
  const auto whole = [&](int64_t lines) {
    return std::clamp<int64_t>(size.rows_per_line == 1 ? round_up(lines, kRowGranule) : lines, 1, size.lines);
  };
  const int64_t block = whole(std::max({fitting, divide_up(2 * kRowGranule, size.rows_per_line), 4 * size.halo_lines}));
  block_lines_ =
      binding.choose("block lines", block, {whole(block / 4), whole(block / 2), whole(2 * block), whole(4 * block)});

  // A single line has to travel to every core, and its results back, which takes more work to pay for.
  const int64_t lines = size.images * size.lines;
  const int64_t threads = binding.threads_for(lines == 1 ? size.nanoseconds / 4 : size.nanoseconds);
  if (threads == 1) return;

  // Threads that share out the lines keep their data from step to step, but each reads all the weights. That matters
  // once these take longer to arrive than a thread's share of the work.
  constexpr double kBytesPerNanosecond = 20;
  const bool waits_for_weights =
      static_cast<double>(size.weight_bytes * threads) / kBytesPerNanosecond > size.nanoseconds;
  const double preference = waits_for_weights ? 1.1 : 0.9;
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
