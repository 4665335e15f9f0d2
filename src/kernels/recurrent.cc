#include "kernels/recurrent.h"

#include "base/arithmetic.h"

#define HWY_TARGET_INCLUDE "kernels/recurrent.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// The sums of four gates take half of the registers.
constexpr int kTileRows = kRegisters / 8;

// One step. The rows in scratch are padded to whole vectors, and the lanes beyond the units never reach a result.
struct Frame {
  int64_t units;
  int64_t pitch;
  const float* x;
  float* y;
  float* h;
  float* next_h;
  float* extra;  // An LSTM's c, or a GRU's h after its reset.
  float cell_limit;
};

// The state's share of the gates [kFirst, kFirst + kCount), for one vector of units.
template <int kGates, int kFirst, int kCount, int kRows>
HWY_INLINE void multiply(const Frame& f, const float* panel, const float* state, Floats (&sums)[kRows][kCount]) {
  const auto accumulate = [&](Floats(&into)[kRows][kCount], int64_t k) TERCEL_LAMBDA {
    unrolled<kCount>([&](auto g) TERCEL_LAMBDA {
      const Floats weights = in_register(hn::Load(kFloats, panel + ((k + 1) * kGates + kFirst + g) * kLanes));
      unrolled<kRows>(
          [&](auto r) TERCEL_LAMBDA { into[r][g] = hn::MulAdd(splat(state[r * f.pitch + k]), weights, into[r][g]); });
    });
  };
  unrolled<kCount>([&](auto g) TERCEL_LAMBDA {
    unrolled<kRows>([&](auto r) TERCEL_LAMBDA { sums[r][g] = hn::Load(kFloats, panel + (kFirst + g) * kLanes); });
  });
  int64_t k = 0;
  if constexpr (kRows == 1) {
    // So few sums would wait for each other.
    Floats odd[1][kCount];
    unrolled<kCount>([&](auto g) TERCEL_LAMBDA { odd[0][g] = hn::Zero(kFloats); });
    for (; k + 2 <= f.units; k += 2) {
      accumulate(sums, k);
      accumulate(odd, k + 1);
    }
    unrolled<kCount>([&](auto g) TERCEL_LAMBDA { sums[0][g] = hn::Add(sums[0][g], odd[0][g]); });
  }
  for (; k < f.units; ++k) accumulate(sums, k);
}

// A GRU that resets first takes two passes: z and r for all units, and then n.
enum class Pass : uint8_t { kAll, kReset, kCandidate };

template <Cell kCell, Pass kPass, int kRows>
HWY_INLINE void update_tile(const Frame& f, const float* panel, int64_t row, int64_t unit) {
  constexpr int kGates = gate_count(kCell);
  constexpr int kFirst = kPass == Pass::kCandidate ? 2 : 0;
  constexpr int kCount = kPass == Pass::kReset ? 2 : kGates - kFirst;
  Floats sums[kRows][kCount];
  multiply<kGates, kFirst>(f, panel, (kPass == Pass::kCandidate ? f.extra : f.h) + row * f.pitch, sums);

  const int64_t lanes = std::min(kLanes, f.units - unit);
  unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
    const int64_t at = (row + r) * f.pitch + unit;
    const auto input = [&](int index) TERCEL_LAMBDA {
      const float* const x = f.x + ((row + r) * kGates + index) * f.units + unit;
      return !kHasMaskedMoves && lanes == kLanes ? hn::LoadU(kFloats, x) : load_first(kFloats, x, lanes);
    };
    const auto gate = [&](int index) TERCEL_LAMBDA { return hn::Add(input(index), sums[r][index - kFirst]); };
    const auto finish = [&](Floats h) TERCEL_LAMBDA {
      hn::Store(h, kFloats, f.next_h + at);
      float* const y = f.y + (row + r) * f.units + unit;
      lanes == kLanes ? hn::StoreU(h, kFloats, y) : store_first(h, kFloats, y, lanes);
    };
    const auto mix = [&](Floats z, Floats n) TERCEL_LAMBDA {
      finish(hn::MulAdd(hn::Sub(splat(1.0F), z), n, hn::Mul(z, hn::Load(kFloats, f.h + at))));
    };

    if constexpr (kCell == Cell::kTanh) {
      finish(tanh(gate(0)));
    } else if constexpr (kCell == Cell::kRelu) {
      finish(maximum(gate(0), hn::Zero(kFloats)));
    } else if constexpr (kCell == Cell::kLstm) {
      const Floats kept = hn::Mul(sigmoid(gate(2)), hn::Load(kFloats, f.extra + at));
      const Floats c =
          clamp(hn::MulAdd(sigmoid(gate(0)), tanh(gate(3)), kept), splat(-f.cell_limit), splat(f.cell_limit));
      hn::Store(c, kFloats, f.extra + at);
      finish(hn::Mul(sigmoid(gate(1)), tanh(c)));
    } else if constexpr (kCell == Cell::kGru) {
      mix(sigmoid(gate(0)), tanh(hn::MulAdd(sigmoid(gate(1)), sums[r][2], input(2))));
    } else if constexpr (kPass == Pass::kReset) {
      hn::Store(sigmoid(gate(0)), kFloats, f.next_h + at);
      hn::Store(hn::Mul(sigmoid(gate(1)), hn::Load(kFloats, f.h + at)), kFloats, f.extra + at);
    } else {
      mix(hn::Load(kFloats, f.next_h + at), tanh(gate(2)));
    }
  });
}

template <Cell kCell, Pass kPass>
HWY_INLINE void update(const Frame& f, const float* panel, int64_t rows) {
  for (int64_t unit = 0; unit < f.units; unit += kLanes, panel += (f.units + 1) * gate_count(kCell) * kLanes) {
    int64_t row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) update_tile<kCell, kPass, kTileRows>(f, panel, row, unit);
    for (; row < rows; ++row) update_tile<kCell, kPass, 1>(f, panel, row, unit);
  }
}

void pad_rows(const Frame& f, int64_t rows, const float* dense, float* padded) {
  for (; rows > 0; --rows, dense += f.units, padded += f.pitch) {
    for_each_vector(
        f.units, [&](int64_t u, auto access) TERCEL_LAMBDA { hn::Store(access.load(dense + u), kFloats, padded + u); });
  }
}

void unpad_rows(const Frame& f, int64_t rows, const float* padded, float* dense) {
  for (; rows > 0; --rows, dense += f.units, padded += f.pitch) {
    for_each_vector(
        f.units, [&](int64_t u, auto access) TERCEL_LAMBDA { access.store(hn::Load(kFloats, padded + u), dense + u); });
  }
}

template <Cell kCell>
void recur(const Recurrence& recurrence) {
  const Recurrence p = recurrence;
  const int64_t pitch = round_up(p.units, kLanes);
  Frame f = {.units = p.units,
             .pitch = pitch,
             .h = p.scratch,
             .next_h = p.scratch + p.rows * pitch,
             .extra = p.scratch + 2 * p.rows * pitch,
             .cell_limit = p.cell_limit};
  pad_rows(f, p.rows, p.initial[0], f.h);
  if constexpr (kCell == Cell::kLstm) pad_rows(f, p.rows, p.initial[1], f.extra);
  for (int64_t step = 0; step < p.steps; ++step) {
    const int64_t offset = step * p.step_stride * p.units;
    f.x = p.x + offset * gate_count(kCell);
    f.y = p.y + offset;
    if constexpr (kCell == Cell::kGruResetFirst) {
      update<kCell, Pass::kReset>(f, p.panels, p.rows);
      update<kCell, Pass::kCandidate>(f, p.panels, p.rows);
    } else {
      update<kCell, Pass::kAll>(f, p.panels, p.rows);
    }
    std::swap(f.h, f.next_h);
  }
  unpad_rows(f, p.rows, f.h, p.last[0]);
  if constexpr (kCell == Cell::kLstm) unpad_rows(f, p.rows, f.extra, p.last[1]);
}

RecurrentKernel find_recurrent(Cell cell) {
  switch (cell) {
    case Cell::kTanh: return {kTileRows, recur<Cell::kTanh>};
    case Cell::kRelu: return {kTileRows, recur<Cell::kRelu>};
    case Cell::kLstm: return {kTileRows, recur<Cell::kLstm>};
    case Cell::kGru: return {kTileRows, recur<Cell::kGru>};
    default: return {kTileRows, recur<Cell::kGruResetFirst>};
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

RecurrentKernel recurrent_kernel(Cell cell) { return TERCEL_DISPATCH(find_recurrent(cell)); }

}  // namespace tercel::kernels
#endif
