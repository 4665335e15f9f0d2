// A Requantize of int32 that no product has taken as its epilogue.
#include <algorithm>

#include "ir/ops/quantized.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/elementwise.h"
#include "runtime/steps/requantizer.h"

namespace tercel::runtime {

bool bind_requantize(Binding& binding) {
  constexpr int64_t kBlockElements = 4096;  // The kernel walks down columns, so they had better stay in the cache.
  constexpr int64_t kLeastRows = 16;
  constexpr double kNanosecondsEach = 0.15;
  const auto* const op = binding.head().op.as<ir::Requantize>();
  if (op == nullptr || binding.operand(0).dtype() != DType::kInt32) return false;
  const int32_t zero = op->rescale.input_zero;
  const int shift = op->rescale.left_shift;
  const bool centres = zero != 0 || shift != 0;
  // The other arithmetics centre in int64.
  if (centres && op->rescale.arithmetic != Rescale::Arithmetic::kFixedRoundingTwice) return false;
  // With one multiplier, rows can have any length, and the last one may be short.
  const int64_t width = op->is_elementwise() ? kTaskAlignment : std::ssize(op->rescale.multipliers);
  const std::optional<Requantizer> requantizer = Requantizer::of(op->rescale, op->to, width);
  if (!requantizer) return false;

  const int64_t size = binding.result().type.size();
  const int64_t block = round_up(std::max(kBlockElements, kLeastRows * width), requantizer->period());
  const int64_t blocks = divide_up(size, block);
  binding.emit({.kernel = "requantize",
                .tasks = binding.tasks_for(blocks, static_cast<double>(size) * kNanosecondsEach),
                .scratch_bytes = centres ? std::min(block, size) * int64_t{sizeof(int32_t)} : 0,
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval share = task.share_of(blocks);
                  for (int64_t start = share.begin * block; start < share.end * block; start += block) {
                    const int64_t count = std::min(block, size - start);
                    const int32_t* sums = task.at<int32_t>(x) + start;
                    if (centres) {
                      auto* const centred = reinterpret_cast<int32_t*>(task.scratch);
                      std::transform(sums, sums + count, centred,
                                     [=](uint32_t sum) { return static_cast<int32_t>((sum - zero) << shift); });
                      sums = centred;
                    }
                    uint8_t* const bytes = task.at<uint8_t>(y) + start;
                    const int64_t whole = count - count % width;
                    requantizer->apply(sums, width, bytes, whole / width, 0, width);
                    if (whole < count) requantizer->apply(sums + whole, width, bytes + whole, 1, 0, count - whole);
                  }
                }});
  return true;
}

}  // namespace tercel::runtime
