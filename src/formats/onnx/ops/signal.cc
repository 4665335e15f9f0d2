// Fourier transforms, window functions and mel filters.
#include <numbers>

#include "formats/common/spectrum.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/tensors.h"
#include "ir/ops/fft.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

ValueId inverse_spectrum(Builder& b, ValueId x, ValueId length, bool one_sided) {
  if (!one_sided) return b.add(Fft{.inverse = true}, {as_complex(b, x, length)});
  // A bin and its missing mirror image add the same to the real part, so one that has an image counts twice.
  const ValueId half = b.add(Slice{}, {x, b.integers({0}), one_sided_length(b, length), b.integers({2})});
  const ValueId bins = as_complex(b, half, length);
  const ValueId twice = binary_scalar(b, kMul, coordinates(b, bins, 2), 2);
  const ValueId is_own_image = binary_scalar(b, kEqual, binary(b, kMod, twice, length), 0);
  const ValueId weighted = b.add(Select{}, {is_own_image, bins, binary(b, kAdd, bins, bins)});
  return slice(b, b.add(Fft{.inverse = true}, {weighted}), 3, 0, 1);
}

// The signal axis, counted from the front.
ValueId dft_axis(Context& c, int rank) {
  ValueId axis = c.b.integers({c.opset < 20 ? c.integer("axis", 1) : -2});
  if (c.opset >= 20 && c.has_input(2)) axis = number_input(c, 2);
  axis = c.b.add(Gather{}, {c.b.integers(identity_permutation(rank)), axis});
  return provided(c.b, axis, binary_scalar(c.b, kLess, axis, rank - 1), "the last axis can't be transformed");
}

// The axis may be an input, so the tensor is seen as [what lies before it, it, what lies after it, parts].
ValueId lower_dft(Context& c) {
  Builder& b = c.b;
  const ValueId input = c.float_input(0);
  const int last = b[input].rank() - 1;
  require(last >= 1, "expected a signal and an axis for its parts, got the shape ", b[input].dims());
  const bool inverse = c.flag("inverse");
  const bool one_sided = c.flag("onesided");
  const ValueId axis = dft_axis(c, last + 1);
  const ValueId axes = b.integers(identity_permutation(last));
  const ValueId sizes = sizes_of(b, input, 0, last);
  const ValueId size = b.add(Gather{}, {sizes, axis});
  const auto product_where = [&](ValueId chosen) {
    return reduce(b, Reduce::Kind::kProduct, b.add(Select{}, {chosen, sizes, b.integers({1})}), Shape{0}, true);
  };
  const ValueId whole = inverse && one_sided ? binary_scalar(b, kMul, binary_scalar(b, kSub, size, 1), 2) : size;
  const ValueId length = at_least(b, c.has_input(1) ? number_input(c, 1) : whole, 1, "the length");

  const ValueId y = in_full_precision(b, input, [&](ValueId x) {
    x = reshape_to(b, x,
                   {product_where(binary(b, kLess, axes, axis)), size, product_where(binary(b, kLess, axis, axes)),
                    axis_size(b, x, last)});
    x = transpose(b, x, {0, 2, 1, 3});
    return transpose(b, (inverse ? inverse_spectrum : spectrum)(b, x, length, one_sided), {0, 2, 1, 3});
  });
  const ValueId sources = b.add(Select{}, {binary(b, kEqual, axes, axis), b.integers({last}), axes});
  const ValueId new_sizes = b.add(Gather{}, {concat(b, {sizes, axis_size(b, y, 1)}), sources});
  return reshape_to(b, y, {new_sizes, b.integers({inverse && one_sided ? 1 : 2})});
}

ValueId lower_stft(Context& c) {
  const ValueId signal = c.float_input(0);
  const ValueId step = number_input(c, 1);
  const ValueId window = c.optional_input(2);
  ValueId length = window != kNoValue ? axis_size(c.b, window, 0) : axis_size(c.b, signal, 1);
  if (c.has_input(3)) length = number_input(c, 3);
  return in_full_precision(c.b, signal, [&](ValueId x) {
    return short_time_spectrum(c.b, x, step, length, window, c.flag("onesided", true));
  });
}

ValueId as_output_type(Context& c, ValueId x) {
  const auto dtype = c.optional_attribute<int64_t>("output_datatype");
  return cast(c.b, x, dtype ? to_dtype(*dtype) : DType::kFloat32);
}

ValueId real_count_up(Builder& b, ValueId count) { return cast(b, count_up(b, count), DType::kFloat64); }

// The sum of weights[k] * cos(2 pi k n / period).
ValueId cosine_window(Context& c, std::initializer_list<double> weights) {
  Builder& b = c.b;
  const ValueId size = at_least(b, number_input(c, 0), 0, "the size");
  const ValueId period = cast(b, binary_scalar(b, kSub, size, c.flag("periodic", true) ? 0 : 1), DType::kFloat64);
  const ValueId turns = binary(b, kDiv, real_count_up(b, size), period);
  ValueId window = b.scalar(DType::kFloat64, *weights.begin());
  for (int k = 1; k < std::ssize(weights); ++k) {
    const ValueId cosine = unary(b, UnaryKind::kCos, scaled(b, turns, 2 * std::numbers::pi * k));
    window = binary(b, kAdd, window, scaled(b, cosine, weights.begin()[k]));
  }
  return as_output_type(c, window);
}

ValueId lower_hann_window(Context& c) { return cosine_window(c, {0.5, -0.5}); }

ValueId lower_blackman_window(Context& c) { return cosine_window(c, {0.42, -0.5, 0.08}); }

ValueId lower_hamming_window(Context& c) {
  if (c.opset < 29) return cosine_window(c, {25.0 / 46, -21.0 / 46});
  return cosine_window(c, {c.real("alpha", 0.54F), -c.real("beta", 0.46F)});
}

// The spectrogram bins at which the filters start, peak and end: `count` of them, evenly spaced in mels. ONNX's stop a
// step short of the upper edge.
ValueId mel_corners(Context& c, ValueId count, ValueId dft_length) {
  constexpr double kBreakHertz = 700;  // Mels are proportional to log(1 + hertz / 700).
  Builder& b = c.b;
  const auto edge = [&](size_t index) {
    return binary_scalar(b, kAdd, at_least(b, number_input(c, index, DType::kFloat64), 0, "an edge"), kBreakHertz);
  };
  const ValueId low = edge(3);
  const ValueId high = edge(4);
  const ValueId ratio = provided(b, binary(b, kDiv, high, low), binary(b, kLessEqual, low, high),
                                 "the lower edge is above the upper one");
  const ValueId fractions = b.add(Binary{kDiv}, {real_count_up(b, count), cast(b, count, DType::kFloat64)});
  const ValueId hertz = binary_scalar(b, kSub, binary(b, kMul, low, binary(b, kPow, ratio, fractions)), kBreakHertz);
  const ValueId points = cast(b, binary_scalar(b, kAdd, dft_length, 1), DType::kFloat64);
  const ValueId rate = at_least(b, number_input(c, 2, DType::kFloat64), 1, "the sample rate");
  return unary(b, UnaryKind::kFloor, binary(b, kDiv, binary(b, kMul, points, hertz), rate));
}

ValueId lower_mel_weight_matrix(Context& c) {
  Builder& b = c.b;
  const ValueId filters = at_least(b, number_input(c, 0), 0, "the number of mel bins");
  const ValueId dft_length = at_least(b, number_input(c, 1), 0, "the length");
  const ValueId bin_count = one_sided_length(b, dft_length);
  ValueId corners = mel_corners(c, binary_scalar(b, kAdd, filters, 2), dft_length);
  corners = provided(b, corners, binary(b, kLessEqual, corners, cast(b, bin_count, DType::kFloat64)),
                     "the upper edge is above half the sample rate");
  const ValueId bins = laid_along(b, real_count_up(b, bin_count), 0, 2);
  const ValueId peaks = slice(b, corners, 0, 1, -1);
  // Beside a side that has no width, these are minus infinity.
  const ValueId starts = slice(b, corners, 0, 0, -2);
  const ValueId rising = b.add(Binary{kDiv}, {binary(b, kSub, bins, starts), binary(b, kSub, peaks, starts)});
  const ValueId ends = slice(b, corners, 0, 2, kMaxElements);
  const ValueId falling = b.add(Binary{kDiv}, {binary(b, kSub, ends, bins), binary(b, kSub, ends, peaks)});
  const ValueId slopes = binary_scalar(b, kMax, b.add(Select{}, {binary(b, kLess, bins, peaks), rising, falling}), 0);
  return as_output_type(c, b.add(Select{}, {binary(b, kEqual, bins, peaks), b.scalar(DType::kFloat64, 1), slopes}));
}

constexpr Lowering kSignalLowerings[] = {
    {"BlackmanWindow", lower_blackman_window},    {"DFT", lower_dft},
    {"HammingWindow", lower_hamming_window},      {"HannWindow", lower_hann_window},
    {"MelWeightMatrix", lower_mel_weight_matrix}, {"STFT", lower_stft},
};

}  // namespace

Lowerings signal_lowerings() { return kSignalLowerings; }

}  // namespace tercel::formats::onnx
