#include "ir/ops/cumulative.h"

#include <algorithm>
#include <type_traits>

#include "base/check.h"

namespace tercel::ir {
namespace {

template <class T>
void accumulate(const Cumulative& op, Call& call) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const Shape& shape = call.input(0).shape;
  const auto [outer, size, inner] = split_at(shape, normalize_axis(call.read<int64_t>(1)[0], shape.rank()));
  const bool product = op.kind == Cumulative::Kind::kProduct;
  const auto x = call.read<T>(0);
  const auto result = call.write<T>();
  const auto totals = call.temporary<Wrapping>(inner);
  for (int64_t block = 0; block < outer; ++block) {
    std::fill(totals.begin(), totals.end(), product ? 1 : 0);
    for (int64_t step = 0; step < size; ++step) {
      const int64_t row = (block * size + (op.reverse ? size - 1 - step : step)) * inner;
      for (int64_t i = 0; i < inner; ++i) {
        const Wrapping before = totals[i];
        totals[i] = product ? before * x[row + i] : before + x[row + i];
        result[row + i] = static_cast<T>(op.exclusive ? before : totals[i]);
      }
    }
  }
}

}  // namespace

std::string Cumulative::describe() const {
  return text(kind == Kind::kSum ? "cumulative_sum" : "cumulative_product", exclusive ? " exclusive" : "",
              reverse ? " reverse" : "");
}

TensorType Cumulative::infer(const Operands& in) const {
  in.expect_at_most(2);
  if (!is_float(in[0].dtype()) && !is_integer(in[0].dtype())) unsupported(describe(), " of ", in[0].dtype());
  const Dims axes = in[1].elements();
  require(axes.size() == 1, "expected one axis, got ", in[1].type);
  if (axes[0].is_number()) normalize_axis(axes[0].number(), in[0].rank());
  return in[0].type;
}

void Cumulative::evaluate(Call& call) const {
  with_work_type(call.input(0).dtype(), [&]<class T>(T) { accumulate<T>(*this, call); });
}

}  // namespace tercel::ir
