#include "runtime/chains.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/buffer.h"
#include "kernels/target.h"

namespace tercel::runtime {
namespace {

constexpr size_t kMaxLength = 8;

// The lines of its input that a step needs for some of its result.
Interval lines_under(const LineKernel& step, Interval lines) {
  const auto inside = [&](int64_t line) { return std::clamp<int64_t>(line, 0, step.axis.input); };
  if (lines.size() <= 0) return {};
  return {inside(step.axis.source(lines.begin, 0)), inside(step.axis.source(lines.end - 1, step.axis.taps - 1) + 1)};
}

// For each step, the most lines of its result that `band` lines of the last one's need.
std::vector<int64_t> band_heights(std::span<const Step> steps, int64_t band) {
  std::vector<int64_t> heights(steps.size());
  for (size_t i = steps.size(); i-- > 0;) {
    const ir::WindowAxis& axis = steps[i].lines->axis;
    heights[i] = std::min(band, axis.output);
    band = (heights[i] - 1) * axis.stride + axis.extent();
  }
  return heights;
}

int64_t held_bytes(std::span<const Step> steps, int64_t band) {
  const std::vector<int64_t> heights = band_heights(steps, band);
  int64_t bytes = 0;
  for (size_t i = 0; i + 1 < steps.size(); ++i) bytes += heights[i] * steps[i].lines->output_line_bytes;
  return bytes;
}

// The share of the work that is done twice for each place at which an image is cut between tasks.
double repeated_share(std::span<const Step> steps) {
  double total = 0;
  double repeated = 0;
  int64_t overlap = 0;
  for (size_t i = steps.size(); i-- > 0;) {
    const LineKernel& step = *steps[i].lines;
    total += step.nanoseconds;
    repeated += step.nanoseconds * static_cast<double>(overlap) / static_cast<double>(step.images * step.axis.output);
    overlap = std::max<int64_t>((overlap - 1) * step.axis.stride + step.axis.extent(), 0);
  }
  return repeated / total;
}

class Chain {
 public:
  Chain(std::span<const Step> steps, int64_t band) : band_(band) {
    for (const Step& step : steps)
      scratch_bytes_ = std::max(scratch_bytes_, round_up(step.lines->scratch_bytes, kCacheLine));
    const std::vector<int64_t> heights = band_heights(steps, band);
    for (size_t i = 0; i < steps.size(); ++i) {
      links_.push_back({*steps[i].lines, scratch_bytes_, heights[i]});
      if (i + 1 < steps.size()) scratch_bytes_ += round_up(heights[i] * steps[i].lines->output_line_bytes, kCacheLine);
    }
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Task& task) const {
    const LineKernel& last = links_.back().step;
    const Interval share = task.share_of(last.images * last.axis.output);
    Held held{};
    for (int64_t line = share.begin; line < share.end;) {
      const int64_t first = line % last.axis.output;
      const int64_t count = std::min({band_, last.axis.output - first, share.end - line});
      if (first == 0) held = {};
      run_band(task, line / last.axis.output, {first, first + count}, held);
      line += count;
    }
  }

 private:
  struct Link {
    LineKernel step;
    int64_t offset;    // Of the lines of its result in the scratch memory.
    int64_t capacity;  // In lines.
  };
  // Which lines each step's result has there.
  using Held = std::array<Interval, kMaxLength>;

  // New lines follow the held ones while there is room. Then those that are still needed move to the start.
  static std::byte* make_room(const Link& link, std::byte* scratch, Interval needed, Interval missing, Interval& held) {
    const int64_t line_bytes = link.step.output_line_bytes;
    std::byte* const lines = scratch + link.offset;
    if (missing.size() > 0) {
      const int64_t kept = missing.begin - needed.begin;
      if (kept == 0 || needed.end - held.begin > link.capacity) {
        if (kept > 0) std::memmove(lines, lines + (needed.begin - held.begin) * line_bytes, kept * line_bytes);
        held.begin = needed.begin;
      }
      held.end = needed.end;
    }
    return lines - held.begin * line_bytes;
  }

  void run_band(const Task& task, int64_t image, Interval band, Held& held) const {
    const size_t last = links_.size() - 1;
    Held needed{};
    Held missing{};
    missing[last] = band;
    for (size_t i = last; i-- > 0;) {
      missing[i] = needed[i] = lines_under(links_[i + 1].step, missing[i + 1]);
      if (held[i].begin <= needed[i].begin && needed[i].begin < held[i].end) missing[i].begin = held[i].end;
    }

    const LineKernel& first = links_[0].step;
    const std::byte* x = task.at(first.input) + image * first.axis.input * first.input_line_bytes;
    for (size_t i = 0; i <= last; ++i) {
      const LineKernel& step = links_[i].step;
      // Where line 0 is, or would be.
      std::byte* const y = i == last ? task.at(step.output) + image * step.axis.output * step.output_line_bytes
                                     : make_room(links_[i], task.scratch, needed[i], missing[i], held[i]);
      if (missing[i].size() > 0) step.run(task, {x, y, image, missing[i]});
      x = y;
    }
  }

  std::vector<Link> links_;
  int64_t band_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

size_t chain_length(std::span<const Step> steps, int threads, const Chooser& choose) {
  constexpr double kTolerableRepetition = 0.06;
  const int64_t cache = kernels::second_level_cache();
  int64_t weight_bytes = steps[0].lines->weight_bytes;
  size_t length = 1;
  for (; length < std::min(steps.size(), kMaxLength); ++length) {
    const LineKernel& before = *steps[length - 1].lines;
    const LineKernel& next = *steps[length].lines;
    const auto longer = steps.first(length + 1);
    weight_bytes += next.weight_bytes;
    const bool same_lines = before.images == next.images && before.axis.output == next.axis.input;
    const bool overflows = before.images * before.axis.output * before.output_line_bytes / threads > cache * 2 / 3;
    const bool pays = overflows && weight_bytes <= cache / 4 && held_bytes(longer, 1) <= cache / 2 &&
                      repeated_share(longer) * (threads - 1) <= kTolerableRepetition;
    if (!same_lines || choose("chain", pays, {0, 1}) == 0) break;
  }
  return length;
}

Step fuse_chain(std::span<const Step> steps, int threads, const Chooser& choose) {
  const LineKernel& last = *steps.back().lines;
  int64_t band = 1;
  while (band < last.axis.output && held_bytes(steps, band + 1) <= kernels::second_level_cache() / 4) ++band;
  band = choose("chain band", band, {divide_up(band, 4), divide_up(band, 2), std::min(2 * band, last.axis.output)});

  // More tasks than threads let one help another, if that repeats next to nothing.
  constexpr double kNegligibleRepetition = 0.02;
  constexpr int kMostPerThread = 4;
  int64_t tasks = threads;
  while (threads > 1 && tasks < kMostPerThread * threads &&
         repeated_share(steps) * static_cast<double>(2 * tasks - 1) < kNegligibleRepetition)
    tasks *= 2;

  std::string name = steps[0].kernel;
  for (const Step& step : steps.subspan(1)) name += " > " + step.kernel;
  const Chain chain(steps, band);
  return {name, std::min(tasks, last.images * last.axis.output), chain.scratch_bytes(), chain};
}

}  // namespace tercel::runtime
