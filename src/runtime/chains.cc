#include "runtime/chains.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/buffer.h"
#include "base/process.h"
#include "kernels/target.h"
#include "runtime/steps/runs.h"
#include "runtime/upcoming.h"

namespace tercel::runtime {
namespace {

constexpr size_t kMaxLength = 16;

// The lines of its input that a step needs for some of its result.
Interval lines_under(const LineKernel& step, Interval lines) {
  const auto inside = [&](int64_t line) { return std::clamp<int64_t>(line, 0, step.axis.input); };
  if (lines.size() <= 0) return {};
  return {inside(step.axis.source(lines.begin, 0)), inside(step.axis.source(lines.end - 1, step.axis.taps - 1) + 1)};
}

// How a step of a chain works through its result, in lines.
struct Pace {
  int64_t band;      // The most that it computes at a time.
  int64_t capacity;  // What it keeps for the next step.
  bool is_ring;
};

// For a last step that computes `band` lines at a time.
std::vector<Pace> paces_for(std::span<const Step> steps, int64_t band) {
  std::vector<Pace> paces(steps.size(), {band, 0, false});
  for (size_t i = steps.size() - 1; i-- > 0;) {
    const LineKernel& next = *steps[i + 1].lines;
    const int64_t overlap = next.axis.extent() - next.axis.stride;
    const int64_t lines = paces[i + 1].band * next.axis.stride;
    const bool is_ring = overlap > 0 && next.reads_rings;
    // Without a ring, the overlap is moved whenever the buffer is full. Spare lines make that rarer.
    const int64_t spare = overlap > 0 && !is_ring ? 2 * overlap : 0;
    paces[i] = {std::min(lines, next.axis.input), std::min(lines + overlap + spare, next.axis.input), is_ring};
  }
  return paces;
}

int64_t held_bytes(std::span<const Step> steps, int64_t band) {
  const std::vector<Pace> paces = paces_for(steps, band);
  int64_t bytes = 0;
  for (size_t i = 0; i < steps.size(); ++i) bytes += paces[i].capacity * steps[i].lines->output_line_bytes;
  return bytes;
}

int64_t result_bytes(const LineKernel& step) { return step.images * step.axis.output * step.output_line_bytes; }

// What lies between two chains goes through memory, so one that has to end does so where little does.
size_t up_to_smallest_result(std::span<const Step> steps) {
  size_t length = steps.size();
  for (size_t shorter = length; shorter-- > 2;) {
    if (2 * result_bytes(*steps[shorter - 1].lines) <= result_bytes(*steps[length - 1].lines)) length = shorter;
  }
  return length;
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

struct Link {
  LineKernel step;
  Pace pace;
  int64_t offset;  // Of the lines that it keeps, in the scratch memory.
};

// Takes some lines of one image through a chain. Each step asks the one before it for the lines that it needs.
class Sweep {
 public:
  Sweep(std::span<const Link> links, const Task& task, int64_t image) : links_(links), task_(task), image_(image) {}

  void run(Interval lines) {
    const LineKernel& last = links_.back().step;
    const int64_t band = links_.back().pace.band;
    std::byte* const y = task_.at(last.output) + image_ * last.axis.output * last.output_line_bytes;
    for (int64_t first = lines.begin; first < lines.end; first += band) {
      const int64_t end = std::min(first + band, lines.end);
      upcoming_ = {};
      upcoming_.add(y + first * last.output_line_bytes, (end - first) * last.output_line_bytes);
      expect_input({input_end(end), input_end(std::min(end + band, lines.end))});
      compute(links_.size() - 1, {first, end}, y);
      Interrupter::poll();
    }
  }

 private:
  const std::byte* input() const {
    const LineKernel& first = links_[0].step;
    return task_.at(first.input) + image_ * first.axis.input * first.input_line_bytes;
  }

  // Where the chain's input ends that its result needs up to this line.
  int64_t input_end(int64_t end) const {
    for (size_t i = links_.size(); i-- > 0;) end = lines_under(links_[i].step, {0, end}).end;
    return end;
  }

  void expect_input(Interval lines) {
    const LineKernel& first = links_[0].step;
    const int64_t line_bytes = first.input_line_bytes / first.input_planes;
    for (int64_t plane = 0; plane < first.input_planes; ++plane) {
      upcoming_.add(input() + (plane * first.axis.input + lines.begin) * line_bytes, lines.size() * line_bytes);
    }
  }

  void compute(size_t i, Interval lines, std::byte* y) {
    const LineKernel& step = links_[i].step;
    const InputLines x = i > 0 ? provide(i - 1, lines_under(step, lines)) : InputLines{input(), step.input_line_bytes};
    step.run(task_, {x, y, image_, lines, &upcoming_});
  }

  InputLines provide(size_t i, Interval needed) {
    const auto& [step, pace, offset] = links_[i];
    const int64_t line_bytes = step.output_line_bytes;
    std::byte* const buffer = task_.scratch + offset;
    Interval& held = held_[i];
    if (needed.size() <= 0) return {buffer, line_bytes};
    if (needed.begin >= held.end) held = {needed.begin, needed.begin};
    if (!pace.is_ring && needed.end - held.begin > pace.capacity) {
      std::memmove(buffer, buffer + (needed.begin - held.begin) * line_bytes, (held.end - needed.begin) * line_bytes);
      held.begin = needed.begin;
    }
    while (held.end < needed.end) {
      if (pace.is_ring) held.begin = held.end / pace.capacity * pace.capacity;
      const int64_t end = std::min({needed.end, held.end + pace.band, held.begin + pace.capacity});
      compute(i, {held.end, end}, buffer - held.begin * line_bytes);
      held.end = end;
    }
    return pace.is_ring ? InputLines{buffer, line_bytes, pace.capacity}
                        : InputLines{buffer - held.begin * line_bytes, line_bytes};
  }

  std::span<const Link> links_;
  const Task& task_;
  int64_t image_;
  // For each step, from the line at the start of its buffer to the last one that it has computed.
  std::array<Interval, kMaxLength> held_{};
  Upcoming upcoming_;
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
    const bool same_lines =
        before.images == next.images && before.axis.output == next.axis.input && next.input_planes == 1;
    const bool overflows = result_bytes(before) / threads > cache / 3;
    const bool pays = overflows && weight_bytes <= cache / 4 && held_bytes(longer, 1) <= cache &&
                      repeated_share(longer) * (threads - 1) <= kTolerableRepetition;
    if (!same_lines) break;
    if (choose("chain", pays, {0, 1}) == 0) return overflows ? up_to_smallest_result(steps.first(length)) : length;
  }
  return length;
}

Step fuse_chain(std::span<const Step> steps, int threads, const Chooser& choose) {
  const LineKernel& last = *steps.back().lines;
  int64_t band = 1;
  while (band < last.axis.output && held_bytes(steps, band + 1) <= kernels::second_level_cache() / 8) ++band;
  band = choose("chain band", band, {1, divide_up(band, 4), divide_up(band, 2), std::min(2 * band, last.axis.output)});

  // More tasks than threads let one help another, if that repeats next to nothing.
  constexpr double kNegligibleRepetition = 0.02;
  constexpr int kMostPerThread = 4;
  int64_t tasks = threads;
  while (threads > 1 && tasks < kMostPerThread * threads &&
         repeated_share(steps) * static_cast<double>(2 * tasks - 1) < kNegligibleRepetition)
    tasks *= 2;

  std::string name = steps[0].kernel;
  for (const Step& step : steps.subspan(1)) name += " > " + step.kernel;

  int64_t scratch_bytes = 0;
  for (const Step& step : steps) scratch_bytes = std::max(scratch_bytes, step.lines->scratch_bytes);
  const std::vector<Pace> paces = paces_for(steps, band);
  std::vector<Link> links;
  for (size_t i = 0; i < steps.size(); ++i) {
    links.push_back({*steps[i].lines, paces[i], round_up(scratch_bytes, kCacheLine)});
    scratch_bytes = links[i].offset + paces[i].capacity * links[i].step.output_line_bytes;
  }
  const int64_t height = last.axis.output;
  const int64_t lines = last.images * height;
  return {name, std::min(tasks, lines), scratch_bytes, [=](const Task& task) {
            for_each_group(task.share_of(lines), height,
                           [&](int64_t image, Interval part) { Sweep(links, task, image).run(part); });
          }};
}

}  // namespace tercel::runtime
