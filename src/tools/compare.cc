#include "tools/compare.h"

#include <cmath>
#include <limits>

#include "base/check.h"
#include "base/dtype.h"
#include "base/strided.h"

namespace tercel::tools {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A complex number counts as its two parts.
std::vector<double> numbers_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::kComplex64) return to_vector<double>(tensor);
  const auto* const parts = static_cast<const float*>(tensor.data());
  return {parts, parts + 2 * tensor.size()};
}

Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(dtype, shape);
  convert(DType::kFloat64, values.data(), dtype, tensor.mutable_data(), values.size());
  return tensor;
}

// A tensor of `dtype` that holds `map(element, scale, zero point)`.
template <class Map>
Tensor rescaled(const Tensor& tensor, const Quantization& quantization, DType dtype, Map map) {
  const int64_t count = std::ssize(quantization.scales);
  AxisSplit split{1, 1, static_cast<int64_t>(tensor.size())};
  if (count > 1) split = split_at(tensor.shape(), normalize_axis(quantization.axis, Shape(tensor.shape()).rank()));
  if (split.size != count) {
    fail(ErrorKind::kInvalidInput, count, " scales don't fit axis ", quantization.axis, " of ", tensor.shape());
  }
  std::vector<double> values = to_vector<double>(tensor);
  double* value = values.data();
  for (int64_t run = 0; run < split.outer * count; ++run) {
    const double scale = quantization.scales[run % count];
    const double zero_point = quantization.zero_points[run % count];
    for (int64_t i = 0; i < split.inner; ++i, ++value) *value = map(*value, scale, zero_point);
  }
  return tensor_of(dtype, tensor.shape(), values);
}

bool is_quantized(DType dtype, const Quantization& quantization) {
  return is_integer(dtype) && !quantization.scales.empty();
}

bool fits(const Shape& shape, const TensorInfo& port) {
  return std::ranges::equal(shape, port.shape,
                            [](int64_t size, int64_t wanted) { return wanted == TensorInfo::kOpen || size == wanted; });
}

Tensor with_channels_moved(const Tensor& tensor, const TensorInfo& to, ChannelMove move) {
  const Shape shape = tensor.shape();
  if (shape.rank() != 4) return tensor;
  const Shape to_last{0, 2, 3, 1};
  const Shape to_first{0, 3, 1, 2};
  const bool may_guess = move == ChannelMove::kAsShapesSay && !fits(shape, to);
  if (move == ChannelMove::kToLast || (may_guess && fits(permute(shape, to_last), to))) {
    return transposed(tensor, to_last);
  }
  if (move == ChannelMove::kToFirst || (may_guess && fits(permute(shape, to_first), to))) {
    return transposed(tensor, to_first);
  }
  return tensor;
}

}  // namespace

double relative_error(const Tensor& got, const Tensor& want) {
  const std::vector<double> actual = numbers_of(got);
  const std::vector<double> wanted = numbers_of(want);
  if (!std::ranges::equal(got.shape(), want.shape()) || actual.size() != wanted.size()) return kInfinity;
  double difference = 0;
  double magnitude = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(actual[i]) && std::isfinite(wanted[i])) {
      difference = std::max(difference, std::abs(actual[i] - wanted[i]));
      magnitude = std::max(magnitude, std::abs(wanted[i]));
    } else if (actual[i] != wanted[i] && !(std::isnan(actual[i]) && std::isnan(wanted[i]))) {
      return kInfinity;
    }
  }
  return difference == 0 ? 0 : magnitude == 0 ? kInfinity : difference / magnitude;
}

Tensor real_values(const Tensor& tensor, const Quantization& quantization) {
  if (!is_quantized(tensor.dtype(), quantization)) return tensor;
  return rescaled(tensor, quantization, DType::kFloat32,
                  [](double integer, double scale, double zero_point) { return scale * (integer - zero_point); });
}

Tensor transposed(const Tensor& tensor, const Shape& permutation) {
  const Shape shape = permute(Shape(tensor.shape()), permutation);
  Tensor result(tensor.dtype(), shape);
  copy_strided({shape, {permute(strides_of(tensor.shape()), permutation), strides_of(shape)}}, tensor.data(),
               result.mutable_data(), size_of(tensor.dtype()));
  return result;
}

Tensor adapted(const Tensor& tensor, const TensorInfo& from, const TensorInfo& to, ChannelMove move) {
  const Quantization& had = from.quantization;
  const Quantization& wanted = to.quantization;
  // Some formats don't declare a port's scales, and then the integers are taken to stand for the same.
  const bool same_scales = had.scales.empty() || wanted.scales.empty() ||
                           (had.scales == wanted.scales && had.zero_points == wanted.zero_points);
  if (tensor.dtype() == to.dtype && same_scales) return with_channels_moved(tensor, to, move);

  Tensor real = with_channels_moved(real_values(tensor, from.quantization), to, move);
  if (real.dtype() == to.dtype && !is_quantized(to.dtype, to.quantization)) return real;
  if (real.dtype() == DType::kComplex64 || to.dtype == DType::kComplex64) {
    fail(ErrorKind::kInvalidInput, in_quotes(from.name), " is ", tensor.dtype(), ", but ", in_quotes(to.name), " is ",
         to.dtype);
  }
  if (!is_integer(to.dtype)) return tensor_of(to.dtype, real.shape(), to_vector<double>(real));
  const Quantization steps = to.quantization.scales.empty() ? Quantization{{1}, {0}} : to.quantization;
  return rescaled(real, steps, to.dtype,
                  [](double value, double scale, double zero_point) { return std::round(value / scale) + zero_point; });
}

}  // namespace tercel::tools
