// Complex numbers, and the Fourier transform that makes them.
#include "formats/tflite/ops/complex.h"

#include <vector>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "ir/ops/bitcast.h"
#include "ir/ops/fft.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

struct Parts {
  ValueId real;
  ValueId imaginary;
};

Parts parts_of(Builder& b, ValueId z) {
  require(b[z].dtype() == DType::kComplex64, "expected complex64, got ", b[z].dtype());
  const ValueId pairs = b.add(Bitcast{DType::kFloat32}, {z});
  const auto part = [&](int index) { return b.add(Gather{b[z].rank()}, {pairs, b.scalar(DType::kInt64, index)}); };
  return {part(0), part(1)};
}

// x with a last axis of (element, 0).
ValueId pairs_of(Builder& b, ValueId x) {
  const int rank = b[x].rank() + 1;
  std::vector<int64_t> margins(2 * rank, 0);
  margins.back() = 1;
  return b.add(Pad{}, {with_rank(b, x, rank), b.integers(margins)});
}

ValueId lower_real(Context& c) { return parts_of(c.b, c.input(0)).real; }

ValueId lower_imag(Context& c) { return parts_of(c.b, c.input(0)).imaginary; }

// The squares are float64, where they can't overflow.
ValueId lower_complex_abs(Context& c) {
  Builder& b = c.b;
  const auto square = [&](ValueId part) {
    const ValueId wide = cast(b, part, DType::kFloat64);
    return binary(b, kMul, wide, wide);
  };
  const Parts z = parts_of(b, c.input(0));
  const ValueId sum = b.add(Binary{kAdd}, {square(z.real), square(z.imaginary)});
  return cast(b, unary(b, UnaryKind::kSqrt, sum), DType::kFloat32);
}

// (x, lengths). x's last two axes are cropped or padded to these. Half of the columns mirror the others, and are left
// out.
ValueId lower_rfft_2d(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  require(b[x].dtype() == DType::kFloat32 && rank >= 2, "expected float32 matrices, got ", b[x].type);
  const ValueId given = c.list_input(1);
  require(b[given].dims()[0].is(2), "expected 2 lengths, got ", b[given].type);
  const ValueId lengths = c.expect(given, binary(b, kLess, b.integers({0}), given), "a length is not positive");
  const ValueId growth = binary(b, kSub, lengths, sizes_of(b, x, rank - 2, rank));
  const ValueId padded = b.add(Pad{}, {x, concat(b, {b.integers(std::vector<int64_t>(2 * rank - 2, 0)), growth})});

  const ValueId columns = binary_scalar(b, kAdd, binary_scalar(b, kDiv, pick(b, lengths, Shape{1}), 2), 1);
  const ValueId rows =
      b.add(Slice{}, {b.add(Fft{}, {pairs_of(b, padded)}), b.integers({0}), columns, b.integers({rank - 1})});
  Shape swap = identity_permutation(rank + 1);
  std::swap(swap[rank - 2], swap[rank - 1]);
  return b.add(Bitcast{DType::kComplex64}, {transpose(b, b.add(Fft{}, {transpose(b, rows, swap)}), swap)});
}

constexpr Lowering kComplexLowerings[] = {
    {COMPLEX_ABS, 1, lower_complex_abs},
    {IMAG, 1, lower_imag},
    {REAL, 1, lower_real},
    {RFFT2D, 2, lower_rfft_2d},
};

}  // namespace

Lowerings complex_lowerings() { return kComplexLowerings; }

ValueId cast_any(Builder& b, ValueId x, DType to) {
  if (b[x].dtype() == to) return x;
  if (to == DType::kComplex64) return b.add(Bitcast{to}, {pairs_of(b, cast(b, x, DType::kFloat32))});
  return cast(b, b[x].dtype() == DType::kComplex64 ? parts_of(b, x).real : x, to);
}

ValueId complex_product(Builder& b, ValueId x, ValueId y) {
  const Parts p = parts_of(b, x);
  const Parts q = parts_of(b, y);
  const ValueId real =
      b.add(Binary{kSub}, {binary(b, kMul, p.real, q.real), binary(b, kMul, p.imaginary, q.imaginary)});
  const ValueId imaginary =
      b.add(Binary{kAdd}, {binary(b, kMul, p.real, q.imaginary), binary(b, kMul, p.imaginary, q.real)});
  const int rank = b[real].rank();
  const ValueId pairs = concat(b, {with_rank(b, real, rank + 1), with_rank(b, imaginary, rank + 1)}, rank);
  return b.add(Bitcast{DType::kComplex64}, {pairs});
}

}  // namespace tercel::formats::tflite
