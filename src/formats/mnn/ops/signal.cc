// Noise and spectra.

#include <cmath>

#include "formats/common/spectrum.h"
#include "formats/mnn/lowering.h"
#include "ir/ops/random.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

// As in MNN, every run draws the same numbers, though not MNN's. Operators without a seed are told apart by their
// output.
ValueId draw(Context& c, Random::Distribution distribution, double scale) {
  const auto& table = c.parameters<schema::RandomUniform>();
  const bool is_seeded = table.seed() != 0 || table.seed2() != 0;
  const ValueId stream = c.b.integers({table.seed2(), is_seeded ? -1 : c.op.outputs()->Get(0)});
  const ValueId draws = c.b.add(Random{distribution, static_cast<uint32_t>(table.seed())}, {c.list_input(0), stream});
  return cast(c.b, binary_scalar(c.b, kAdd, binary_scalar(c.b, kMul, draws, scale), table.low()), DType::kFloat32);
}

ValueId random_uniform(Context& c) {
  const auto& table = c.parameters<schema::RandomUniform>();
  const float low = table.low();
  const float high = table.high();
  require(low < high, "expected a lower bound below the upper one, got ", low, " and ", high);
  const ValueId draws = draw(c, Random::Distribution::kUniform, static_cast<double>(high) - low);
  // Rounding may reach the upper bound, which is excluded.
  return cast(c.b, unary(c.b, UnaryKind::kClamp, draws, low, std::nextafter(high, low)), to_dtype(table.type()));
}

// The table's bounds hold the mean and the deviation.
ValueId random_normal(Context& c) {
  const auto& table = c.parameters<schema::RandomUniform>();
  return cast(c.b, draw(c, Random::Distribution::kNormal, table.high()), to_dtype(table.type()));
}

// (signal, frame step, window), as in ONNX. The table's flag has come to mean a one-sided spectrum.
ValueId stft(Context& c) {
  if (!c.has_input(2)) unsupported("its frame step in the table");
  const ValueId window = c.input_of_rank(2, 1);
  const ValueId step = c.list_input(1);
  return short_time_spectrum(c.b, c.input(0), step, sizes_of(c.b, window, 0, 1), window,
                             c.parameters<schema::StftParam>().magnitude());
}

using Type = schema::OpType;

constexpr Lowering kSignalLowerings[] = {
    {Type::RandomUniform, random_uniform}, {Type::RandomNormal, random_normal}, {Type::Stft, stft}};

}  // namespace

Lowerings signal_lowerings() { return kSignalLowerings; }

}  // namespace tercel::formats::mnn
