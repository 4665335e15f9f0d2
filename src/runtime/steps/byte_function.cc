#include "runtime/steps/byte_function.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "ir/ops/elementwise.h"
#include "ir/ops/quantized.h"
#include "runtime/steps/bytes.h"

namespace tercel::runtime {
namespace {

using kernels::ByteBinary;
using kernels::ByteFormula;

constexpr int kValues = 256;
constexpr int kMiddle = 128;

// An exact formula, and how much the result grows with each operand if they are added.
struct Recipe {
  ByteFormula formula = ByteFormula::kMaximum;
  ByteBinary constants;
  std::array<double, 2> slopes{};
};

bool set_zero(ByteBinary::Operand& operand, DType dtype, int32_t zero) {
  const IntegerRange range = range_of(dtype);
  operand.flip = flip_of(dtype);
  operand.zero = std::clamp(zero, range.low, range.high) - range.low;
  return zero >= range.low && zero <= range.high;
}

bool set_result(ByteBinary& constants, DType to, int32_t zero, IntegerRange bounds) {
  ByteBinary::Operand result;
  if (!is_byte(to) || !set_zero(result, to, zero)) return false;
  constants.result.flip = result.flip;
  constants.result.zero = static_cast<uint8_t>(result.zero);
  constants.result.low = static_cast<uint8_t>(bounds.low + result.flip);
  constants.result.high = static_cast<uint8_t>(bounds.high + result.flip);
  return true;
}

bool has_kernel(const Rescale& rescale) {
  const FixedPoint multiplier = rescale.factor(0).fixed;
  return rescale.arithmetic == Rescale::Arithmetic::kFixedRoundingTwice && multiplier.exponent < 32 &&
         multiplier.mantissa != INT32_MIN;
}

bool is_small(FixedPoint x) { return x.mantissa == 0 || (x.mantissa > 0 && x.exponent < 0); }

bool set_operand(ByteBinary::Operand& operand, DType dtype, const Rescale& rescale) {
  constexpr int kWidestShift = 23;  // That of a centred byte which can't wrap.
  if (!set_zero(operand, dtype, rescale.input_zero)) return false;
  operand.left_shift = rescale.left_shift;
  if (rescale.multipliers[0] == 1) return true;
  if (rescale.output_zero != 0 || rescale.low != Rescale().low || rescale.high != Rescale().high) return false;
  if (rescale.multipliers[0] == 0.5 && rescale.left_shift > 0 && rescale.left_shift <= kWidestShift) {
    --operand.left_shift;
    return has_kernel(rescale);
  }
  operand.multiplier = rescale.factor(0).fixed;
  return has_kernel(rescale) && operand.multiplier.mantissa != 0;
}

std::optional<Recipe> recipe_for(const ir::FixedBinary& op, DType a, DType b) {
  ByteBinary c{.kind = op.kind, .multiplier = op.result.factor(0).fixed};
  if (!set_operand(c.operands[0], a, op.a) || !set_operand(c.operands[1], b, op.b) || !has_kernel(op.result) ||
      op.result.input_zero != 0 || op.result.left_shift != 0 ||
      !set_result(c, op.to, op.result.output_zero, {op.result.low, op.result.high})) {
    return std::nullopt;
  }
  const bool small = is_small(c.operands[0].multiplier) && is_small(c.operands[1].multiplier) && is_small(c.multiplier);
  const auto slope = [&](const Rescale& x) {
    return std::ldexp(x.multipliers[0] * op.result.multipliers[0], x.left_shift);
  };
  return Recipe{small ? ByteFormula::kFixedSmall : ByteFormula::kFixed, c, {slope(op.a), slope(op.b)}};
}

std::optional<Recipe> recipe_for(const ir::QuantizedBinary& op, DType a, DType b) {
  ByteBinary c{.kind = op.kind, .scale = op.result.scale};
  c.operands[0].scale = op.a.scale;
  c.operands[1].scale = op.b.scale;
  if (!set_zero(c.operands[0], a, op.a.zero) || !set_zero(c.operands[1], b, op.b.zero) ||
      !set_result(c, op.to, op.result.zero, op.bounds)) {
    return std::nullopt;
  }
  return Recipe{op.ties == Ties::kAway ? ByteFormula::kFloatTiesAway : ByteFormula::kFloatTiesToEven,
                c,
                {double{op.a.scale} / op.result.scale, double{op.b.scale} / op.result.scale}};
}

std::optional<Recipe> recipe_for(const ir::Op& op, DType a, DType b) {
  if (const auto* const fixed = op.as<ir::FixedBinary>()) return recipe_for(*fixed, a, b);
  if (const auto* const quantized = op.as<ir::QuantizedBinary>()) return recipe_for(*quantized, a, b);
  const auto* const plain = op.as<ir::Binary>();
  if (plain == nullptr || (plain->kind != BinaryKind::kMax && plain->kind != BinaryKind::kMin)) return std::nullopt;
  ByteBinary c{.kind = plain->kind};
  c.result.flip = flip_of(a, plain->kind == BinaryKind::kMin);
  return Recipe{.constants = c};
}

// How far the search moves each weight, and the most that this and the bias move a sum.
constexpr int kReach = 4;
constexpr int kMargin = 4 * kReach * kMiddle;

// The linear formula that is nearest to the real one, with as many bits as its sums can have.
std::optional<ByteBinary> nearest_linear(ByteBinary c, std::array<double, 2> slopes) {
  constexpr int kMostBits = 30;
  constexpr int kLeastBits = 14;
  const double middle =
      c.result.zero + 0.5 + slopes[0] * (kMiddle - c.operands[0].zero) + slopes[1] * (kMiddle - c.operands[1].zero);
  if (!std::isfinite(middle)) return std::nullopt;
  c.result.zero = static_cast<uint8_t>(std::clamp(middle, 0.0, 255.0));
  for (c.shift = kMostBits; c.shift >= kLeastBits; --c.shift) {
    const double first = std::ldexp(slopes[0], c.shift);
    const double second = std::ldexp(slopes[1], c.shift);
    const double bias = std::ldexp(middle - c.result.zero, c.shift);
    if (std::max(std::abs(first), std::abs(second)) + kReach >= ByteBinary::kGreatestWeight ||
        (std::abs(first) + std::abs(second)) * kMiddle + std::abs(bias) + 2 * kMargin >= INT32_MAX) {
      continue;
    }
    c.operands[0].weight = static_cast<int32_t>(std::lround(first));
    c.operands[1].weight = static_cast<int32_t>(std::lround(second));
    c.bias = static_cast<int32_t>(std::lround(bias));
    return c;
  }
  return std::nullopt;
}

// A pair whose sum is close to a step of the result, and by how much that sum may change.
struct CloseCall {
  int a;
  int b;
  int64_t least;
  int64_t most;
};

std::vector<CloseCall> close_calls(const ByteBinary& c, const std::vector<uint8_t>& results) {
  std::vector<CloseCall> calls;
  const int64_t step = int64_t{1} << c.shift;
  const uint8_t* wanted = results.data();
  for (int a = -kMiddle; a < kMiddle; ++a) {
    int64_t sum = c.bias + int64_t{a} * c.operands[0].weight - int64_t{kMiddle} * c.operands[1].weight;
    for (int b = -kMiddle; b < kMiddle; ++b, ++wanted, sum += c.operands[1].weight) {
      if (((sum + kMargin) & (step - 1)) > int64_t{2} * kMargin) continue;
      const int y = *wanted ^ c.result.flip;
      const int64_t least = (y - c.result.zero) * step - sum;
      calls.push_back({a, b, y > c.result.low ? least : -step, y < c.result.high ? least + step - 1 : step});
    }
  }
  return calls;
}

// Moves the weights and the bias until all close calls go the right way.
bool settle(ByteBinary& c, const std::vector<CloseCall>& calls) {
  for (int first = -kReach; first <= kReach; ++first) {
    for (int second = -kReach; second <= kReach; ++second) {
      int64_t least = -kMargin / 2;
      int64_t most = kMargin / 2;
      for (auto call = calls.begin(); call != calls.end() && least <= most; ++call) {
        const int moved = call->a * first + call->b * second;
        least = std::max(least, call->least - moved);
        most = std::min(most, call->most - moved);
      }
      if (least > most) continue;
      c.operands[0].weight += first;
      c.operands[1].weight += second;
      c.bias += static_cast<int32_t>((least + most) / 2);
      return true;
    }
  }
  return false;
}

constexpr int64_t kPiece = 4096;

// An operand of a block with its broadcasting spelled out, for up to kPiece elements at a time.
class DenseOperand {
 public:
  // NOLINTNEXTLINE(*-member-init): the copy is written before it is read.
  DenseOperand(const kernels::ElementwiseBlock::Operand& operand, int64_t length)
      : operand_(operand), length_(length) {}

  // Several rows are whole ones. No piece is larger than the first.
  const uint8_t* piece(int64_t row, int64_t rows, int64_t column) {
    const int64_t stride = operand_.row_stride;
    const int64_t length = std::min(length_, kPiece);
    const uint8_t* const source = static_cast<const uint8_t*>(operand_.data) + row * stride;
    if (operand_.step == 1 && (rows == 1 || stride == length)) return source + column;
    if (source == copied_) return copy_.data();
    copied_ = source;
    if (operand_.step == 1) {
      for (int64_t i = 0; i < rows; ++i) std::memcpy(&copy_[i * length], source + i * stride, length);
    } else if (length <= kOvershoot) {
      for (int64_t i = 0; i < rows; ++i) std::memset(&copy_[i * length], source[i * stride], kOvershoot);
    } else {
      for (int64_t i = 0; i < rows; ++i) std::memset(&copy_[i * length], source[i * stride], length);
    }
    return copy_.data();
  }

 private:
  static constexpr int64_t kOvershoot = 32;  // A fill of a fixed size needs no call.

  kernels::ElementwiseBlock::Operand operand_;
  int64_t length_;
  const uint8_t* copied_ = nullptr;
  alignas(64) std::array<uint8_t, kPiece + kOvershoot> copy_;
};

}  // namespace

std::optional<ByteFunction> ByteFunction::of(const ir::Op& op, DType a, DType b, int64_t count) {
  constexpr int64_t kWorthSearching = 2048;
  const std::optional<Recipe> recipe = is_byte(a) && is_byte(b) ? recipe_for(op, a, b) : std::nullopt;
  if (!recipe) return std::nullopt;
  const ByteFunction exact(recipe->formula, recipe->constants);
  const BinaryKind kind = recipe->constants.kind;
  if (count < kWorthSearching || (kind != BinaryKind::kAdd && kind != BinaryKind::kSub)) return exact;
  const auto [first, second] = recipe->slopes;
  return exact.linearized({first, kind == BinaryKind::kSub ? -second : second}).value_or(exact);
}

std::optional<ByteFunction> ByteFunction::linearized(std::array<double, 2> slopes) const {
  std::optional<ByteBinary> constants = nearest_linear(constants_, slopes);
  if (!constants) return std::nullopt;
  const std::vector<uint8_t> results = all_results();
  if (!settle(*constants, close_calls(*constants, results))) return std::nullopt;
  const ByteFunction linear(ByteFormula::kLinear, *constants);
  return linear.all_results() == results ? std::optional(linear) : std::nullopt;
}

std::string ByteFunction::name() const {
  return "byte " + ir::Binary{constants_.kind}.describe() + (is_linear() ? " linear" : "");
}

// In the order of the operands' values.
std::vector<uint8_t> ByteFunction::all_results() const {
  std::vector<uint8_t> results(size_t{kValues} * kValues);
  std::array<uint8_t, kValues> a{};
  std::array<uint8_t, kValues> b{};
  for (int i = 0; i < kValues; ++i) b[i] = i ^ constants_.operands[1].flip;
  for (int64_t i = 0; i < kValues; ++i) {
    a.fill(i ^ constants_.operands[0].flip);
    (*this)(a.data(), b.data(), &results[i * kValues], kValues);
  }
  return results;
}

// Short rows run many at a time, as one. A long one runs piece by piece.
void ByteFunction::operator()(const kernels::ElementwiseBlock& block) const {
  const int64_t most_rows = std::max<int64_t>(kPiece / block.length, 1);
  DenseOperand a(block.operands[0], block.length);
  DenseOperand b(block.operands[1], block.length);
  for (int64_t row = 0; row < block.rows; row += most_rows) {
    const int64_t rows = std::min(most_rows, block.rows - row);
    for (int64_t column = 0; column < block.length; column += kPiece) {
      (*this)(a.piece(row, rows, column), b.piece(row, rows, column),
              static_cast<uint8_t*>(block.result) + row * block.length + column,
              rows * std::min(block.length - column, kPiece));
    }
  }
}

}  // namespace tercel::runtime
