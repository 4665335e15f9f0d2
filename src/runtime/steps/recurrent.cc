#include "kernels/recurrent.h"

#include <array>

#include "base/text.h"
#include "ir/ops/recurrent.h"
#include "kernels/gemm.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// The last panel is filled up by repeating the last unit.
WeightLayout gate_panels(int64_t gates, int64_t units) {
  const int64_t lanes = kernels::float_lanes();
  const int64_t width = gates * lanes;
  const int64_t panel_floats = (units + 1) * width;
  const int64_t panels = divide_up(units, lanes);
  return {.name = text("gate panels ", gates, " of ", lanes),
          .bytes = panels * panel_floats * kFloatBytes,
          .parts = panels,
          .pack = [=, pack = kernels::gemm_kernels().pack](const void* weights, const void* bias, Interval parts,
                                                           std::byte* target) {
            for (int64_t part = parts.begin; part < parts.end; ++part) {
              float* const panel = reinterpret_cast<float*>(target) + part * panel_floats;
              std::array<const float*, kernels::kMaxPanelColumns> columns{};
              for (int64_t n = 0; n < width; ++n) {
                const int64_t row = n / lanes * units + std::min(part * lanes + n % lanes, units - 1);
                columns.at(n) = static_cast<const float*>(weights) + row * units;
                panel[n] = bias != nullptr ? static_cast<const float*>(bias)[row] : 0;
              }
              pack(std::span(columns).first(width), units, 1, panel + width);
            }
          }};
}

}  // namespace

// Steps depend on each other, so threads share the batch.
bool bind_recurrent(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Recurrent>();
  if (op == nullptr || binding.result().dtype() != DType::kFloat32) return false;
  const Shape shape = binding.result().type.shape();
  const int64_t steps = shape[0];
  const int64_t batch = shape[1];
  const int64_t units = shape[2];
  const int64_t gates = gate_count(op->cell);
  const int64_t pitch = round_up(units, kernels::float_lanes());
  const kernels::RecurrentKernel kernel = kernels::recurrent_kernel(op->cell);

  constexpr double kNanosecondsEachProduct = 0.02;
  constexpr double kNanosecondsEachGate = 0.3;
  const double nanoseconds = static_cast<double>(steps * batch * gates * pitch) *
                             (kNanosecondsEachGate + kNanosecondsEachProduct * static_cast<double>(units));
  const int64_t tiles = divide_up(batch, kernel.tile_rows);
  const int64_t tasks = std::min<int64_t>(tiles, binding.threads_for(nanoseconds));
  const int64_t most_rows = divide_up(tiles, tasks) * kernel.tile_rows;

  const Slot panels = bind_weights(binding, gate_panels(gates, units));
  std::array<Slot, 2> initial;
  std::array<Slot, 2> last;
  for (int i = 0; i < state_count(op->cell); ++i) {
    initial.at(i) = binding.operand_slot(ir::Recurrent::kFirstState + i);
    last.at(i) = binding.slot_of(binding.head().outputs[1 + i]);
  }
  binding.emit({.kernel = op->describe(),
                .tasks = tasks,
                .scratch_bytes = kernels::Recurrence::kScratchRows * most_rows * pitch * kFloatBytes,
                .run = [=, layer = *op, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval share = task.share_of(tiles);
                  const int64_t first = share.begin * kernel.tile_rows;
                  const int64_t start = (layer.reverse ? steps - 1 : 0) * batch + first;
                  const auto state = [&](Slot slot) { return slot ? task.at<float>(slot) + first * units : nullptr; };
                  kernel.run({.steps = steps,
                              .rows = std::min(share.end * kernel.tile_rows, batch) - first,
                              .units = units,
                              .panels = task.at<float>(panels),
                              .x = task.at<float>(x) + start * gates * units,
                              .y = task.at<float>(y) + start * units,
                              .step_stride = layer.reverse ? -batch : batch,
                              .initial = {state(initial[0]), state(initial[1])},
                              .last = {state(last[0]), state(last[1])},
                              .cell_limit = layer.cell_limit,
                              .scratch = reinterpret_cast<float*>(task.scratch)});
                }});
  return true;
}

}  // namespace tercel::runtime
