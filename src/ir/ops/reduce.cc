#include "ir/ops/reduce.h"

#include <limits>

#include "base/check.h"
#include "base/strided.h"

namespace tercel::ir {
namespace {

// The least or greatest value of `dtype`.
template <class T>
T extreme(DType dtype, bool greatest) {
  const double bound = greatest ? std::numeric_limits<double>::infinity() : -std::numeric_limits<double>::infinity();
  if (dtype == DType::kBool) return greatest;
  uint64_t element = 0;
  T value{};
  convert(DType::kFloat64, &bound, dtype, &element, 1);
  convert(dtype, &element, dtype_of<T>(), &value, 1);
  return value;
}

template <class T>
T combine(Reduce::Kind kind, T total, T x) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (kind == Reduce::Kind::kMax)
    return x != x ? x : std::max(total, x);  // NOLINT(misc-redundant-expression): true for NaN
  if (kind == Reduce::Kind::kMin) return x != x ? x : std::min(total, x);  // NOLINT(misc-redundant-expression)
  return static_cast<T>(kind == Reduce::Kind::kProduct ? static_cast<Wrapping>(total) * x
                                                       : static_cast<Wrapping>(total) + x);
}

template <class T>
void reduce(Reduce::Kind kind, Call& call) {
  const View& input = call.input(0);
  const auto x = call.read<T>(0);
  const auto totals = call.write<T>();
  std::fill(totals.begin(), totals.end(),
            kind >= Reduce::Kind::kMax ? extreme<T>(input.dtype(), kind == Reduce::Kind::kMin)
                                       : T(kind == Reduce::Kind::kProduct));
  const StridedLoop<2> loop(input.shape,
                            {strides_of(input.shape), broadcast_strides(call.output().shape, input.rank())});
  loop.for_each_row([&](const auto& at) {
    for (int64_t i = 0; i < loop.row_length(); ++i) {
      T& total = totals[at[1] + i * loop.step(1)];
      total = combine(kind, total, x[at[0] + i]);
    }
  });
  const auto count = static_cast<T>(x.size() / totals.size());
  if (kind != Reduce::Kind::kMean || (std::is_integral_v<T> && count == 0)) return;
  for (T& total : totals) total /= count;
}

}  // namespace

std::string Reduce::describe() const {
  constexpr std::array kNames = {"reduce_sum", "reduce_mean", "reduce_product", "reduce_max", "reduce_min"};
  return kNames[static_cast<size_t>(kind)];
}

TensorType Reduce::infer(const Operands& in) const {
  in.expect_at_most(2);
  TensorType type = in[0].type;
  if (type.dtype == DType::kBool && kind < Reduce::Kind::kMax) unsupported(describe(), " of bool");
  const Dims axes = in[1].elements();
  if (!all_numbers(axes)) return type.with_dims(Dims(type.rank()));
  for (const Dim& axis : axes) type.dims[normalize_axis(axis.number(), type.rank())] = 1;
  return type;
}

void Reduce::evaluate(Call& call) const {
  const DType dtype = call.input(0).dtype();
  if (is_float(dtype)) return reduce<double>(kind, call);
  return dtype == DType::kUInt64 ? reduce<uint64_t>(kind, call) : reduce<int64_t>(kind, call);
}

std::string ArgReduce::describe() const {
  return text(kind == Kind::kMax ? "arg_max" : "arg_min", " axis=", axis, last_of_equals ? " last" : "");
}

TensorType ArgReduce::infer(const Operands& in) const {
  in.expect_at_most(1);
  Dims dims = in[0].dims();
  check_axis(axis, in[0].rank());
  require(!dims[axis].is(0), "an empty axis has no greatest or least element");
  dims[axis] = 1;
  return {DType::kInt64, dims};
}

void ArgReduce::evaluate(Call& call) const {
  const AxisSplit split = split_at(call.input(0).shape, axis);
  const auto indices = call.write<int64_t>();
  with_work_type(call.input(0).dtype(), [&]<class T>(T) {
    const auto x = call.read<T>(0);
    for (int64_t line = 0; line < split.lines(); ++line) {
      const auto at = [&](int64_t i) { return x[split.offset(line, i)]; };
      int64_t best = 0;
      for (int64_t i = 1; i < split.size; ++i) {
        if ((kind == Kind::kMax ? at(i) > at(best) : at(i) < at(best)) || (last_of_equals && at(i) == at(best)))
          best = i;
      }
      indices[line] = best;
    }
  });
}

}  // namespace tercel::ir
