#include "ir/ops/shape.h"

#include <cmath>
#include <cstring>

#include "base/check.h"
#include "base/strided.h"

namespace tercel::ir {
namespace {

// What is left of the product of `whole` when that of `parts` is divided out. Equal symbols cancel.
Dim remaining_size(const Dims& whole, Dims parts) {
  Dim open = 1;
  int64_t number = 1;
  for (const Dim& dim : whole) {
    const auto twin = std::find_if(parts.begin(), parts.end(), [&](const Dim& part) { return part.is(dim); });
    if (dim.is_number()) {
      number = checked_mul(number, dim.number());
    } else if (twin != parts.end()) {
      parts.erase(twin);
    } else {
      open = open * dim;
    }
  }
  if (!all_numbers(parts)) return Dim::unknown();
  const int64_t divisor = element_count(to_shape(parts));
  require(divisor != 0, "the size -1 is ambiguous beside a size of 0");
  return open.is_number() || number % divisor == 0 ? open * (number / divisor) : Dim::unknown();
}

int64_t range_length(const Operands& in) {
  double steps = 0;
  if (is_float(in[0].dtype())) {
    with_work_type(in[0].dtype(), [&]<class T>(T) {
      const auto at = [&](size_t i) { return to_vector<T>(in[i].known)[0]; };
      require(at(2) != 0, "the step is 0");
      steps = std::ceil(static_cast<double>((at(1) - at(0)) / at(2)));
    });
  } else {
    const auto at = [&](size_t i) { return static_cast<long double>(to_vector<int64_t>(in[i].known)[0]); };
    require(at(2) != 0, "the step is 0");
    steps = static_cast<double>(std::ceil((at(1) - at(0)) / at(2)));
  }
  require(!std::isnan(steps), "the length of the range is not a number");
  return static_cast<int64_t>(std::clamp(steps, 0.0, 0x1p62));
}

}  // namespace

TensorType ShapeOf::infer(const Operands& in) const {
  in.expect_at_most(1);
  return {DType::kInt64, {in[0].rank()}};
}

void ShapeOf::evaluate(Call& call) const {
  const Shape& shape = call.input(0).shape;
  std::copy(shape.begin(), shape.end(), call.write<int64_t>().begin());
}

TensorType Reshape::infer(const Operands& in) const {
  in.expect_at_most(2);
  const Dims& from = in[0].dims();
  const Dims wanted = in[1].elements();
  Dims dims = wanted;
  Dims given;
  Dim* rest = nullptr;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (zero_keeps_size && dims[axis].is(0)) {
      require(axis < from.size(), "can't reshape ", from, " to ", wanted, ": there is no axis ", axis, " to keep");
      dims[axis] = from[axis];
    }
    if (dims[axis].is(-1)) {
      require(rest == nullptr, "the shape ", wanted, " has more than one -1");
      rest = &dims[axis];
    } else {
      given.push_back(dims[axis]);
    }
  }
  if (rest != nullptr) *rest = remaining_size(from, given);
  const TensorType type = in[0].type.with_dims(dims);
  require(!type.is_static() || !in[0].type.is_static() || type.size() == in[0].type.size(), "can't reshape ", from,
          " to ", wanted);
  return type;
}

void Reshape::evaluate(Call& call) const {
  std::memcpy(call.output().data, call.input(0).data, call.output().size() * call.output().element_size());
}

TensorType Broadcast::infer(const Operands& in) const {
  in.expect_at_most(2);
  return in[0].type.with_dims(broadcast(in[0].dims(), in[1].elements()));
}

void Broadcast::evaluate(Call& call) const {
  const View& result = call.output();
  copy_strided({result.shape, {broadcast_strides(call.input(0).shape, result.rank()), strides_of(result.shape)}},
               call.input(0).data, result.data, result.element_size());
}

TensorType Range::infer(const Operands& in) const {
  in.expect_at_most(3);
  in.expect_same_dtype(0, 3);
  bool known = true;
  for (size_t i = 0; i < 3; ++i) {
    require(in[i].type.is_static() && in[i].type.size() == 1 && in[i].dtype() != DType::kBool,
            "expected a single number, got ", in[i].type);
    known = known && in[i].known;
  }
  return {in[0].dtype(), {known ? range_length(in) : Dim::unknown()}};
}

void Range::evaluate(Call& call) const {
  with_work_type(call.output().dtype(), [&]<class Work>(Work) {
    using T = std::conditional_t<std::is_integral_v<Work>, uint64_t, Work>;  // Unsigned arithmetic wraps.
    const T start = call.read<T>(0)[0];
    const T step = call.read<T>(2)[0];
    const auto result = call.write<T>();
    for (size_t i = 0; i < result.size(); ++i) result[i] = start + static_cast<T>(i) * step;
  });
}

}  // namespace tercel::ir
