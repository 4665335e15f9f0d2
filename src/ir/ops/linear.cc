#include "ir/ops/linear.h"

#include "base/check.h"
#include "base/process.h"

namespace tercel::ir {
namespace {

using Integers = std::optional<IntegerFactors>;

// Integers add as uint64, where wrapping is defined and gives the same bits.
template <class Body>
void with_sum_type(DType dtype, Body&& body) {
  if (is_float(dtype)) return body(double{});
  return body(uint64_t{});
}

template <class Sum>
Sum dot(const Sum* a, const Sum* b, int64_t b_step, int64_t count) {
  Sum sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i * b_step];
  return sum;
}

// A factor less its zero points, each of which holds for `run` elements in turn.
template <class Sum>
std::span<const Sum> centred(Call& call, size_t index, std::span<const int32_t> zeros, int64_t run) {
  const auto raw = call.read<Sum>(index);
  const auto factor = call.temporary<Sum>(std::ssize(raw));
  for (size_t i = 0; i < raw.size(); ++i) factor[i] = raw[i] - static_cast<Sum>(zeros[i / run % zeros.size()]);
  return factor;
}

template <class Sum>
std::span<const Sum> read_x(Call& call, const Integers& integers) {
  return integers ? centred<Sum>(call, 0, {&integers->x_zero, 1}, 1) : call.read<Sum>(0);
}

// `run` consecutive weights belong to one channel of the result.
template <class Sum>
std::span<const Sum> read_weights(Call& call, const Integers& integers, int64_t run) {
  return integers ? centred<Sum>(call, 1, integers->weight_zeros, run) : call.read<Sum>(1);
}

std::string integers_text(const Integers& integers) {
  if (!integers) return "";
  const std::vector<int32_t>& zeros = integers->weight_zeros;
  return text(" zeros=", integers->x_zero, ",", zeros.size() == 1 ? to_text(zeros[0]) : text("[", zeros.size(), "]"));
}

// The result, with each pixel or row set to the bias.
template <class Sum>
std::span<Sum> start_from_bias(Call& call) {
  const auto bias = call.read<Sum>(2);
  const auto result = call.write<Sum>();
  for (size_t i = 0; i < result.size(); ++i) result[i] = bias.empty() ? 0 : bias[i % bias.size()];
  return result;
}

// The type of the sums, without dimensions.
TensorType check_factors(const Operands& in, const Dim& channels, const Integers& integers) {
  if (integers) {
    require(is_integer(in[0].dtype()) && is_integer(in[1].dtype()) && is_integer(integers->sums),
            "expected quantized integers, got ", in[0].dtype(), " and ", in[1].dtype());
    require(!in.has(2) || in[2].dtype() == integers->sums, "expected a bias of ", integers->sums);
    const int64_t zeros = std::ssize(integers->weight_zeros);
    require(zeros == 1 || channels.may_be(zeros), "expected 1 or ", channels, " zero points, got ", zeros);
  } else {
    in.expect_same_dtype(0, 3);
  }
  require(in[0].dtype() != DType::kBool, "can't multiply and add bool");
  if (in.has(2)) {
    require(in[2].rank() == 1 && in[2].dims()[0].may_be(channels), "expected a bias of shape [", channels, "], got ",
            in[2].dims());
  }
  return {integers ? integers->sums : in[0].dtype()};
}

// The result's type, with the input's spatial dimensions.
TensorType check_convolution(const Operands& in, const Window& window, int64_t groups, const Integers& integers) {
  const Dims& x = in[0].dims();
  const Dims& weights = in[1].dims();
  require(x.size() >= 3 && x.size() == weights.size(), "an input of shape ", x, " doesn't suit weights of shape ",
          weights);
  window.check(in[0].rank() - 2);
  require(groups >= 1 && (!weights[0].is_number() || weights[0].number() % groups == 0), weights[0],
          " filters can't form ", groups, " groups");
  require(x.back().may_be(weights.back() * groups), "the weights expect ", weights.back() * groups,
          " input channels, got ", x.back());
  TensorType type = check_factors(in, weights[0], integers).with_dims(x);
  type.dims.back() = weights[0];
  return type;
}

std::string groups_text(int64_t groups) { return groups == 1 ? "" : text(" groups=", groups); }

// Adds what one tap of the weights makes of one input pixel to one result pixel.
template <class Sum>
class TapProduct {
 public:
  TapProduct(Call& call, int64_t groups, const Integers& integers)
      : x_(read_x<Sum>(call, integers)),
        weights_(read_weights<Sum>(call, integers, strides_of(call.input(1).shape)[0])),
        result_(start_from_bias<Sum>(call)),
        filters_(call.input(1).shape[0]),
        taps_(element_count(spatial(call.input(1).shape))),
        depth_(call.input(1).shape.back()),
        groups_(groups) {}

  void add(int64_t input_pixel, int64_t tap, int64_t result_pixel) const {
    const int64_t group_filters = filters_ / groups_;
    for (int64_t group = 0, filter = 0; group < groups_; ++group) {
      const Sum* x = x_.data() + (input_pixel * groups_ + group) * depth_;
      for (int64_t i = 0; i < group_filters; ++i, ++filter) {
        result_[result_pixel * filters_ + filter] +=
            dot(x, weights_.data() + (filter * taps_ + tap) * depth_, 1, depth_);
      }
    }
  }

 private:
  std::span<const Sum> x_;
  std::span<const Sum> weights_;
  std::span<Sum> result_;
  int64_t filters_, taps_, depth_, groups_;
};

// Calls `visit(dense_pixel, tap, strided_pixel)` for every pair of pixels that a window links, in all images.
template <class Visit>
void for_each_link(const WindowAxes& axes, const Shape& dense, const Shape& strided, Visit&& visit) {
  const int64_t dense_pixels = element_count(spatial(dense));
  int64_t strided_pixel = 0;
  for (int64_t image = 0; image < dense[0]; ++image) {
    for_each_position(spatial(strided), [&](const Shape& position) {
      Interrupter::poll();
      for_each_tap(axes, position,
                   [&](int64_t pixel, int64_t tap) { visit(image * dense_pixels + pixel, tap, strided_pixel); });
      ++strided_pixel;
    });
  }
}

int64_t full_extent(const ConvTranspose& op, int axis, int64_t input, int64_t taps) {
  const WindowAxis a = op.window.attributes(axis, taps);
  return (input - 1) * a.stride + a.extent() + (op.output_padding.empty() ? 0 : op.output_padding[axis]);
}

// Each pixel of `pixels` meets every weight once.
int64_t convolution_cost(const TensorType& pixels, const TensorType& weights) {
  return checked_mul(element_count(pixels.shape().slice(0, pixels.rank() - 1)), weights.size());
}

}  // namespace

std::string Conv::describe() const { return text("conv", window, groups_text(groups), integers_text(integers)); }

TensorType Conv::infer(const Operands& in) const {
  in.expect_at_most(3);
  TensorType type = check_convolution(in, window, groups, integers);
  for (int axis = 1; axis < type.rank() - 1; ++axis) {
    type.dims[axis] = window.output_size(axis - 1, type.dims[axis], in[1].dims()[axis]);
  }
  return type;
}

WindowAxes Conv::resolve(const Shape& x, const Shape& weights) const {
  WindowAxes axes;
  for (int axis = 0; axis < x.rank() - 2; ++axis) axes[axis] = window.resolve(axis, x[axis + 1], weights[axis + 1]);
  return axes;
}

void Conv::evaluate(Call& call) const {
  const Shape& x = call.input(0).shape;
  with_sum_type(call.output().dtype(), [&]<class Sum>(Sum) {
    const TapProduct<Sum> product(call, groups, integers);
    for_each_link(resolve(x, call.input(1).shape), x, call.output().shape,
                  [&](int64_t from, int64_t tap, int64_t to) { product.add(from, tap, to); });
  });
}

int64_t Conv::multiply_adds(const Operands& in, const TensorType& result) const {
  return convolution_cost(result, in[1].type);
}

std::string ConvTranspose::describe() const {
  return text("conv_transpose", window, groups_text(groups), integers_text(integers),
              output_padding.empty() ? "" : text(" output_padding=", output_padding));
}

TensorType ConvTranspose::infer(const Operands& in) const {
  in.expect_at_most(4);
  TensorType type = check_convolution(in, window, groups, integers);
  const int spatial_rank = type.rank() - 2;
  Window{.pads_after = output_padding}.check(spatial_rank);
  const Dims sizes = in.has(3) ? in[3].elements() : Dims(spatial_rank);
  require(std::ssize(sizes) == spatial_rank, "expected ", spatial_rank, " output sizes, got ", sizes);

  for (int axis = 0; axis < spatial_rank; ++axis) {
    Dim& size = type.dims[axis + 1];
    const Dim& taps = in[1].dims()[axis + 1];
    const WindowAxis a = window.attributes(axis, taps.is_number() ? taps.number() : 1);
    if (in.has(3)) {
      size = sizes[axis];
    } else if (window.padding != Padding::kExplicit) {
      size = size * a.stride;
    } else if (size.is_number() && taps.is_number()) {
      size = full_extent(*this, axis, size.number(), a.taps) - a.pad_before - a.pad_after;
    } else {
      size = Dim::unknown();
    }
  }
  return type;
}

WindowAxes ConvTranspose::resolve(const Shape& x, const Shape& weights, const Shape& result) const {
  WindowAxes axes;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    WindowAxis& a = axes[axis] = window.attributes(axis, weights[axis + 1]);
    a.input = result[axis + 1];
    a.output = x[axis + 1];
    if (window.padding == Padding::kExplicit) continue;
    const int64_t total = std::max<int64_t>(full_extent(*this, axis, a.output, a.taps) - a.input, 0);
    a.pad_before = window.padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  }
  return axes;
}

void ConvTranspose::evaluate(Call& call) const {
  const Shape& x = call.input(0).shape;
  const Shape& result = call.output().shape;
  with_sum_type(call.output().dtype(), [&]<class Sum>(Sum) {
    const TapProduct<Sum> product(call, groups, integers);
    for_each_link(resolve(x, call.input(1).shape, result), result, x,
                  [&](int64_t to, int64_t tap, int64_t from) { product.add(from, tap, to); });
  });
}

int64_t ConvTranspose::multiply_adds(const Operands& in, const TensorType& /*result*/) const {
  return convolution_cost(in[0].type, in[1].type);
}

std::string MatMul::describe() const {
  return text("matmul", transpose_b ? " transpose_b" : "", integers_text(integers));
}

TensorType MatMul::infer(const Operands& in) const {
  in.expect_at_most(3);
  const Dims& a = in[0].dims();
  const Dims& b = in[1].dims();
  require(a.size() >= 2 && b.size() >= 2 && a.back().may_be(b.end()[transpose_b ? -1 : -2]),
          "can't multiply matrices of shapes ", a, " and ", b, transpose_b ? " transposed" : "");
  const Dim& columns = b.end()[transpose_b ? -2 : -1];
  Dims dims = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  dims.insert(dims.end(), {a.end()[-2], columns});
  return check_factors(in, columns, integers).with_dims(dims);
}

void MatMul::evaluate(Call& call) const {
  const Shape& shape = call.output().shape;
  const int rank = shape.rank();
  const int64_t columns = shape.back();
  const int64_t depth = call.input(0).shape.back();
  const Shape a_strides = broadcast_strides(call.input(0).shape, rank);
  Shape b_strides = broadcast_strides(call.input(1).shape, rank);
  b_strides[rank - 2] = 0;
  with_sum_type(call.output().dtype(), [&]<class Sum>(Sum) {
    const Sum* a = read_x<Sum>(call, integers).data();
    const Sum* b = read_weights<Sum>(call, integers, transpose_b ? depth : 1).data();
    Sum* result = start_from_bias<Sum>(call).data();
    for_each_position(shape.slice(0, rank - 1), [&](const Shape& row) {
      Interrupter::poll();
      const Sum* matrix = b + offset_of(row, b_strides);
      for (int64_t column = 0; column < columns; ++column) {
        *result++ += dot(a + offset_of(row, a_strides), matrix + column * (transpose_b ? depth : 1),
                         transpose_b ? 1 : columns, depth);
      }
    });
  });
}

int64_t MatMul::multiply_adds(const Operands& in, const TensorType& result) const {
  return checked_mul(result.size(), in[0].dims().back().number());
}

}  // namespace tercel::ir
