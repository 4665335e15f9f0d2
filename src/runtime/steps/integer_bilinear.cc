#include "kernels/integer_bilinear.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/integer_bilinear.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

using kernels::BilinearGeometry;
using kernels::BilinearMethod;
using Samples = std::vector<kernels::ResizeSample>;

static_assert(ir::IntegerBilinear::kFractionBits <= BilinearGeometry::kWideBits);

Samples bilinear_samples(const ir::IntegerBilinear& op, int64_t input, int64_t output) {
  Samples samples;
  for (int64_t position = 0; position < output; ++position) {
    const auto [low, high, weight] = op.sample(position, input, output);
    samples.push_back({low, high, weight});
  }
  return samples;
}

// How many the weights need, or one more than the exact methods can take.
int fraction_bits(const Samples& samples) {
  int bits = 0;
  for (const kernels::ResizeSample& sample : samples) {
    const auto is_whole = [](float x) { return x == std::floor(x); };
    while (bits <= BilinearGeometry::kWideBits && !is_whole(std::ldexp(sample.weight, bits))) ++bits;
  }
  return bits;
}

// Whether float32 never rounds. Weights beyond the edge exceed 1, and so a sum of bytes may need 10 whole bits.
bool is_exact_in_floats(const BilinearGeometry& g) {
  const int rows = fraction_bits(g.rows);
  const int columns = fraction_bits(g.columns);
  return std::max(rows, columns) <= BilinearGeometry::kWideBits && 10 + rows + columns <= 24;
}

BilinearMethod prepare_floats(BilinearGeometry& g) {
  for (const auto& column : g.columns) g.element_weights.insert(g.element_weights.end(), g.channels, column.weight);
  g.element_weights.resize(g.line_size());
  return BilinearMethod::kFloat;
}

BilinearMethod prepare_integers(BilinearGeometry& g, DType dtype) {
  for (Samples* samples : {&g.rows, &g.columns}) {
    for (kernels::ResizeSample& sample : *samples) sample.weight = sample.low == sample.high ? 0 : sample.weight;
  }
  g.column_bits = fraction_bits(g.columns);
  const bool is_short = size_of(dtype) == 1 && g.column_bits + fraction_bits(g.rows) <= BilinearGeometry::kShortBits;
  return is_short ? BilinearMethod::kShort : BilinearMethod::kWide;
}

}  // namespace

bool bind_integer_bilinear(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::IntegerBilinear>();
  if (op == nullptr) return false;
  const DType dtype = binding.result().dtype();
  const Shape from = binding.operand(0).type.shape();
  const Shape to = binding.result().type.shape();
  if (from == to) {
    binding.alias_result(binding.head().inputs[0]);
    return true;
  }

  BilinearGeometry geometry{bilinear_samples(*op, from[1], to[1]), bilinear_samples(*op, from[2], to[2]), from[2],
                            from[3]};
  // Rounding errors can't move a single pixel's own value.
  const bool is_exact = op->arithmetic == ir::IntegerBilinear::Arithmetic::kFixed || from[1] * from[2] == 1 ||
                        is_exact_in_floats(geometry);
  const BilinearMethod method = is_exact ? prepare_integers(geometry, dtype) : prepare_floats(geometry);
  constexpr std::array kNames = {"resize bilinear short", "resize bilinear wide", "resize bilinear float"};
  constexpr std::array kNanosecondsEach = {0.06, 0.15, 0.25};
  const auto index = static_cast<size_t>(method);
  const auto element_size = static_cast<int64_t>(size_of(dtype));
  const int64_t input_bytes = from[1] * geometry.input_row_size() * element_size;
  const int64_t output_bytes = to[1] * geometry.output_row_size() * element_size;
  const int64_t height = to[1];
  const int64_t all_rows = to[0] * height;
  binding.emit({.kernel = kNames[index],
                .tasks = binding.tasks_for(all_rows, kNanosecondsEach[index] * static_cast<double>(element_count(to))),
                .scratch_bytes = geometry.scratch_bytes(),
                .run = [=, geometry = std::move(geometry), kernel = kernels::integer_bilinear_kernel(dtype, method),
                        x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  for_each_group(task.share_of(all_rows), height, [&](int64_t image, Interval rows) {
                    kernel(geometry, task.at(x) + image * input_bytes, task.at(y) + image * output_bytes, rows,
                           task.scratch);
                  });
                }});
  return true;
}

}  // namespace tercel::runtime
