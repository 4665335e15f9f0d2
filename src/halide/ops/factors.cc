#include "halide/ops/factors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/rescale.h"
#include "base/strided.h"
#include "base/tensor_access.h"
#include "ir/constant.h"

namespace tercel::halide {
namespace {

constexpr int64_t kLeastPanel = 4;  // The lanes of the shortest vectors.

Tensor converted(const Tensor& tensor, DType dtype) {
  Tensor result(dtype, tensor.shape());
  convert(tensor.dtype(), tensor.data(), dtype, result.mutable_data(), tensor.size());
  return result;
}

// The axis of the stored weights' four that counts the result's channels is the second, or the first two together.
Shape zero_point_shape(const Filters& filters, int64_t count) {
  Shape shape = Shape::filled(4, 1);
  if (count == 1) return shape;
  const int64_t axis = filters.order[1] == 3 ? 3 : 1;
  shape[axis] = filters.stored[axis];
  shape[0] = count / shape[axis];
  return shape;
}

// Integers become uint64, where they wrap.
Tensor centred_weights(const Tensor& weights, const Filters& filters, const ir::IntegerFactors& integers) {
  const bool are_floats = is_float(weights.dtype());
  Tensor stored = converted(weights, are_floats ? weights.dtype() : DType::kUInt64);
  if (!are_floats) {
    const Shape zero_strides = broadcast_strides(zero_point_shape(filters, std::ssize(integers.weight_zeros)), 4);
    const StridedLoop<2> loop(filters.stored, {strides_of(filters.stored), zero_strides});
    const std::span<uint64_t> values = stored.mutable_values<uint64_t>();
    loop.for_each_row([&](const auto& offsets) {
      for (int64_t i = 0; i < loop.row_length(); ++i) {
        values[offsets[0] + i] -= integers.weight_zeros[offsets[1] + i * loop.step(1)];
      }
    });
  }
  Tensor result(stored.dtype(), filters.shape);
  const Shape permuted = permute(filters.stored, filters.order);
  copy_strided({permuted, {permute(strides_of(filters.stored), filters.order), strides_of(permuted)}}, stored.data(),
               result.mutable_data(), size_of(stored.dtype()));
  return result;
}

Tensor plus(const Tensor& integers, int64_t offset) {
  Tensor result = converted(integers, DType::kInt64);
  for (int64_t& value : result.mutable_values<int64_t>()) value += offset;
  return result;
}

Shape packed_shape(const Shape& filters, int64_t panel, int64_t run) {
  return {filters[0], divide_up(filters[1], panel), filters[2], divide_up(filters[3], run), panel * run};
}

Tensor pack(const Tensor& filters, const Shape& packed, int64_t run) {
  const Shape shape = filters.shape();
  const int64_t panel = packed[4] / run;
  const Shape whole{shape[0], packed[1] * panel, shape[2], packed[3] * run};
  const size_t element_size = size_of(filters.dtype());
  Tensor padded(filters.dtype(), whole);
  copy_strided({shape, {strides_of(shape), strides_of(whole)}}, filters.data(), padded.mutable_data(), element_size);

  const Shape split{shape[0], packed[1], panel, shape[2], packed[3], run};
  const Shape order{0, 1, 3, 4, 2, 5};
  const Shape permuted = permute(split, order);
  Tensor result(filters.dtype(), packed);
  copy_strided({permuted, {permute(strides_of(split), order), strides_of(permuted)}}, padded.data(),
               result.mutable_data(), element_size);
  return result;
}

// The values that a factor may have.
struct Range {
  double low = 0;
  double high = 0;

  double magnitude() const { return std::max(-low, high); }
  bool fits(DType dtype) const { return low >= range_of(dtype).low && high <= range_of(dtype).high; }
};

Range centred_range(DType dtype, std::span<const int32_t> zeros) {
  if (size_of(dtype) > 2) return {-INFINITY, INFINITY};
  const auto [least, most] = std::ranges::minmax(zeros);
  return {static_cast<double>(range_of(dtype).low) - most, static_cast<double>(range_of(dtype).high) - least};
}

// Calls `visit(weights)` for each filter.
template <class Visit>
void for_each_filter(const Tensor& filters, const Visit& visit) {
  const std::vector<int64_t> values = to_vector<int64_t>(filters);
  const size_t terms = filters.shape()[2] * filters.shape()[3];
  for (size_t first = 0; first < values.size(); first += terms) visit(std::span(values).subspan(first, terms));
}

}  // namespace

Factors::Factors(Stage& stage, const std::optional<ir::IntegerFactors>& integers, const Filters& filters)
    : stage_(stage), integers_(integers.value_or(ir::IntegerFactors{})), filters_(filters) {
  if (const auto& weights = stage.operand(1).constant) constant_ = centred_weights(weights->load(), filters, integers_);
  const DType result = stage.result().dtype();
  if (result == DType::kFloat64) input_type_ = weight_type_ = sums_ = result;
  if (!is_float(result)) choose_integer_arithmetic();
}

void Factors::choose_integer_arithmetic() {
  const DType x_type = stage_.operand(0).dtype();
  const Range x = centred_range(x_type, {&integers_.x_zero, 1});
  Range weight = centred_range(stage_.operand(1).dtype(), integers_.weight_zeros);
  const int64_t terms = filters_.shape[2] * filters_.shape[3];
  double heaviest = weight.magnitude() * static_cast<double>(terms);
  if (constant_) {
    weight = {};
    heaviest = 0;
    for_each_filter(constant_, [&](std::span<const int64_t> filter) {
      double total = 0;
      for (const int64_t integer : filter) {
        const auto value = static_cast<double>(integer);
        weight = {std::min(weight.low, value), std::max(weight.high, value)};
        total += std::abs(value);
      }
      heaviest = std::max(heaviest, total);
    });
  }
  if (!x.fits(DType::kInt16) || !weight.fits(DType::kInt16)) {
    input_type_ = weight_type_ = sums_ = size_of(stage_.result().dtype()) > 4 ? DType::kUInt64 : DType::kUInt32;
    return;
  }

  const Target& target = stage_.scope.program.target;
  const double largest_sum = heaviest * static_cast<double>(filters_.sharing_filters) * std::max(x.magnitude(), 255.0);
  input_type_ = weight_type_ = DType::kInt16;
  sums_ = largest_sum < 0x1p31 ? DType::kInt32 : DType::kInt64;
  if (sums_ != DType::kInt32 || target.device != Target::Device::kNone) return;
  const bool is_x86 = target.processor == Target::Processor::kX86;
  if (filters_.is_depthwise) {
    // x86 has no widening multiply-add within a lane, but floats hold these sums exactly.
    if (is_x86 && largest_sum < 0x1p24) input_type_ = weight_type_ = sums_ = DType::kFloat32;
    return;
  }
  const bool bias_can_make_up = constant_ && filters_.shape[0] == 1 && filters_.sharing_filters == 1 &&
                                (!stage_.has_operand(2) || stage_.operand(2).constant);
  constexpr int64_t kMostShiftedTerms = int64_t{1} << 16;
  const bool can_be_shifted = weight.high - weight.low <= 255 && filters_.groups == 1 && terms <= kMostShiftedTerms;
  const bool are_bytes =
      size_of(x_type) == 1 && x.low <= 0 && x.high >= 0 && (weight.fits(DType::kInt8) || can_be_shifted);
  if (target.has_byte_dot_product && are_bytes && bias_can_make_up) {
    weight_offset_ = static_cast<int64_t>(std::clamp(0.0, -128 - weight.low, 127 - weight.high));
    input_type_ = is_x86 ? DType::kUInt8 : DType::kInt8;
    weight_type_ = DType::kInt8;
    input_zero_ = range_of(input_type_).low - static_cast<int32_t>(x.low);
    run_ = 4;
  } else if (is_x86) {
    run_ = 2;
  }
}

int64_t Factors::choose_panel() const {
  const Target& target = stage_.scope.program.target;
  const int64_t count = filters_.shape[1] / filters_.groups;
  if (filters_.is_depthwise) return filters_.shape[1];
  const int64_t lanes = target.vector_bytes / static_cast<int64_t>(size_of(sums_));
  if (filters_.groups > 1) {
    int64_t divisor = std::min(count, 4 * lanes);
    while (count % divisor != 0) --divisor;
    return divisor;
  }
  if (count < lanes) return std::max(static_cast<int64_t>(std::bit_ceil<uint64_t>(count)), kLeastPanel);

  // A wider panel saves loads of the input, and a narrower one leaves registers for more pixels.
  const auto cost = [&](int64_t vectors) {
    const int64_t pixels = std::min((target.vector_registers - vectors - 2) / vectors, filters_.pixels);
    const double loads = 1.0 / static_cast<double>(vectors) + 1.0 / static_cast<double>(pixels);
    return static_cast<double>(round_up(count, vectors * lanes)) * (4 + loads);
  };
  const int64_t widest = filters_.pixels <= 6 && target.vector_registers > 16 ? 4 : 3;
  int64_t best = 1;
  for (int64_t vectors = 2; vectors <= widest; ++vectors) best = cost(vectors) < cost(best) ? vectors : best;
  return best * lanes;
}

Python Factors::centred_input(Pipeline& pipeline, const Shape& shape) {
  const Array array = stage_.scope.array_of(stage_.node().input(0));
  const Python x = pipeline.input(array.with_shape(shape));
  const int64_t shift = int64_t{integers_.x_zero} - input_zero_;
  return array.dtype == input_type_ && shift == 0 ? x : pipeline.let(call("products.centre", {x, shift, input_type_}));
}

Python Factors::input() { return centred_input(stage_.pipeline, stage_.operand(0).type.shape()); }

Array Factors::rows(const Shape& shape, const Shape& before, const Shape& padded) {
  const int last = shape.rank() - 1;
  const auto merged = [&](const Shape& sizes) {
    Shape result = sizes.slice(0, last);
    result.back() *= shape[last];
    return result;
  };
  // The last run of a row may overhang it. Its weights are zeros there.
  const int64_t overhang = round_up(filters_.shape[3], run_) - filters_.shape[3];
  Shape result = merged(padded);
  result.back() += overhang;
  const bool is_padded = !(result == merged(shape));
  if (!is_padded && stage_.operand(0).dtype() == input_type_ && integers_.x_zero == input_zero_) {
    return stage_.scope.array_of(stage_.node().input(0)).with_shape(result);
  }

  Program& program = stage_.scope.program;
  Pipeline copy(program);
  Array array = program.temporary(input_type_, result);
  if (is_padded) {
    const bool has_long_pixels = overhang == 0 && shape[last] >= 16;
    const Shape& whole = has_long_pixels ? padded : result;
    const Python x = centred_input(copy, has_long_pixels ? shape : merged(shape));
    copy.finish("pad", call("products.surround", {x, has_long_pixels ? before : merged(before), whole, input_zero_}),
                array.with_shape(whole));
  } else {
    const Shape flat{element_count(shape)};
    copy.finish("centre", centred_input(copy, flat), array.with_shape(flat));
  }
  return array;
}

Array Factors::pack_during_run(const Shape& packed) {
  Program& program = stage_.scope.program;
  Pipeline copy(program);
  const std::vector<int32_t>& zeros = integers_.weight_zeros;
  Python weights = copy.input(stage_.scope.array_of(stage_.node().input(1)).with_shape(filters_.stored));
  const Python zero = zeros.size() == 1
                          ? Python(zeros[0])
                          : copy.input(program.constant(reshaped(Tensor::of<int32_t>({std::ssize(zeros)}, zeros),
                                                                 zero_point_shape(filters_, std::ssize(zeros)))));
  weights = copy.let(call("products.centre", {weights, zero, weight_type_}));
  if (!is_identity(filters_.order)) weights = copy.let(call("movement.transpose", {weights, filters_.order}));
  if (const Shape permuted = permute(filters_.stored, filters_.order); !(permuted == filters_.shape)) {
    const Array reordered = program.temporary(weight_type_, permuted);
    copy.finish("reorder", weights, reordered);
    weights = copy.input(reordered.with_shape(filters_.shape));
  }
  Array array = program.temporary(weight_type_, packed);
  copy.finish("pack", call("products.pack", {weights, packed[4] / run_, run_}), array);
  return array;
}

Python Factors::weights() {
  const Shape packed = packed_shape(filters_.shape, choose_panel(), run_);
  if (!constant_) return stage_.pipeline.input(pack_during_run(packed));
  const Tensor values = is_float(constant_.dtype()) ? constant_ : plus(constant_, weight_offset_);
  return stage_.table(pack(converted(values, weight_type_), packed, run_));
}

Python Factors::multiply(const Array& rows, const Shape& result, const Product& product) {
  Pipeline& pipeline = stage_.pipeline;
  const auto sums = [&] {
    const Python x = pipeline.input(rows);
    return pipeline.let(product(x, weights(), result));
  };
  if (weight_offset_ == 0) return sums();

  const Tensor filter = plus(Tensor(DType::kInt64, {1, 1, filters_.shape[2], filters_.shape[3]}), weight_offset_);
  const Python offsets =
      stage_.table(pack(converted(filter, weight_type_), packed_shape(filter.shape(), kLeastPanel, run_), run_));
  Shape pixels = result;
  pixels.back() = 1;
  const Python excess = stage_.store("excess", product(pipeline.input(rows), offsets, pixels), sums_, pixels);
  return pipeline.let(call("products.subtract", {sums(), excess}));
}

Python Factors::add_bias(const Python& sums) {
  const DType dtype = stage_.result().dtype();
  if (input_zero_ == 0) return call("products.add_bias", {sums, stage_.input(2), dtype});
  Tensor bias = stage_.has_operand(2) ? converted(stage_.operand(2).constant->load(), DType::kUInt64)
                                      : Tensor(DType::kUInt64, {filters_.shape[1]});
  auto next = bias.mutable_values<uint64_t>().begin();
  for_each_filter(constant_, [&](std::span<const int64_t> filter) {
    *next++ -= input_zero_ * std::reduce(filter.begin(), filter.end());
  });
  return call("products.add_bias", {sums, stage_.table(converted(bias, dtype)), dtype});
}

}  // namespace tercel::halide
