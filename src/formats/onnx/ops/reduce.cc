// Reductions and running totals.
#include <limits>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "ir/ops/cumulative.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

// The axes of a node, and what becomes of them.
class Reduction {
 public:
  // The axes are an input from the opset `since` on.
  explicit Reduction(Context& c, int64_t since = 18) : c_(c), axes_(c.optional_list("axes", 1, since)) {
    const bool none_means_all = !c.flag("noop_with_empty_axes");
    if (axes_ != kNoValue && !c.b[axes_].elements().empty()) return;
    axes_ = c.b.integers(none_means_all ? axes_from(0, c.b[c.input(0)]) : Shape());
  }

  // The axes stay, with size 1.
  ValueId apply(Reduce::Kind kind, ValueId x) const { return c_.b.add(Reduce{kind}, {x, axes_}); }

  ValueId finish(ValueId reduced) const {
    return c_.flag("keepdims", true) ? reduced : drop_axes(c_.b, reduced, axes_);
  }

 private:
  Context& c_;
  ValueId axes_;
};

template <Reduce::Kind kKind>
ValueId lower_reduce(Context& c) {
  const Reduction reduction(c, kKind == Reduce::Kind::kSum ? 13 : 18);
  return reduction.finish(reduction.apply(kKind, c.input(0)));
}

// Returns `formula(x, reduction)` for one that needs floats. Integers go through double.
template <class Formula>
ValueId reduce_as_float(Context& c, Formula&& formula) {
  const Reduction reduction(c);
  return reduction.finish(in_full_precision(c.b, c.input(0), [&](ValueId x) {
    return formula(is_float(c.b[x].dtype()) ? x : cast(c.b, x, DType::kFloat64), reduction);
  }));
}

ValueId lower_l1(Context& c) {
  const Reduction reduction(c);
  return reduction.finish(reduction.apply(Reduce::Kind::kSum, unary(c.b, UnaryKind::kAbs, c.input(0))));
}

ValueId lower_sum_square(Context& c) {
  const Reduction reduction(c);
  return reduction.finish(reduction.apply(Reduce::Kind::kSum, binary(c.b, BinaryKind::kMul, c.input(0), c.input(0))));
}

ValueId lower_l2(Context& c) {
  return reduce_as_float(c, [&](ValueId x, const Reduction& reduction) {
    return lp_norm(c.b, x, 2, [&](ValueId squares) { return reduction.apply(Reduce::Kind::kSum, squares); });
  });
}

ValueId lower_log_sum(Context& c) {
  return reduce_as_float(c, [&](ValueId x, const Reduction& reduction) {
    return unary(c.b, UnaryKind::kLog, reduction.apply(Reduce::Kind::kSum, x));
  });
}

// Shifted by the maximum, so that nothing overflows. The shift is finite, or infinities would cancel to NaN.
ValueId lower_log_sum_exp(Context& c) {
  return reduce_as_float(c, [&](ValueId x, const Reduction& reduction) {
    const double limit =
        c.b[x].dtype() == DType::kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    const ValueId shift = unary(c.b, UnaryKind::kClamp, reduction.apply(Reduce::Kind::kMax, x), -limit, limit);
    const ValueId sum =
        reduction.apply(Reduce::Kind::kSum, unary(c.b, UnaryKind::kExp, binary(c.b, BinaryKind::kSub, x, shift)));
    return binary(c.b, BinaryKind::kAdd, unary(c.b, UnaryKind::kLog, sum), shift);
  });
}

template <ArgReduce::Kind kKind>
ValueId lower_arg_reduce(Context& c) {
  const ValueId x = c.input(0);
  const int axis = c.axis(x, 0);
  const ValueId index = c.b.add(ArgReduce{kKind, axis, c.flag("select_last_index")}, {x});
  return c.flag("keepdims", true) ? index : squeeze(c.b, index, Shape{axis});
}

template <Cumulative::Kind kKind>
ValueId lower_cumulative(Context& c) {
  return c.b.add(Cumulative{kKind, c.flag("exclusive"), c.flag("reverse")}, {c.input(0), number_input(c, 1)});
}

ValueId lower_log_cum_sum_exp(Context& c) {
  return c.b.add(Cumulative{Cumulative::Kind::kLogSumExp}, {c.input(0), c.b.integers({c.integer("axis", 0)})});
}

constexpr Lowering kReduceLowerings[] = {
    {"ArgMax", lower_arg_reduce<ArgReduce::Kind::kMax>},
    {"ArgMin", lower_arg_reduce<ArgReduce::Kind::kMin>},
    {"CumProd", lower_cumulative<Cumulative::Kind::kProduct>},
    {"CumSum", lower_cumulative<Cumulative::Kind::kSum>},
    {"LogCumSumExp", lower_log_cum_sum_exp},
    {"ReduceL1", lower_l1},
    {"ReduceL2", lower_l2},
    {"ReduceLogSum", lower_log_sum},
    {"ReduceLogSumExp", lower_log_sum_exp},
    {"ReduceMax", lower_reduce<Reduce::Kind::kMax>},
    {"ReduceMean", lower_reduce<Reduce::Kind::kMean>},
    {"ReduceMin", lower_reduce<Reduce::Kind::kMin>},
    {"ReduceProd", lower_reduce<Reduce::Kind::kProduct>},
    {"ReduceSum", lower_reduce<Reduce::Kind::kSum>},
    {"ReduceSumSquare", lower_sum_square},
};

}  // namespace

Lowerings reduce_lowerings() { return kReduceLowerings; }

}  // namespace tercel::formats::onnx
