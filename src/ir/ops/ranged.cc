#include "ir/ops/ranged.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace tercel::ir {
namespace {

constexpr auto complain = [](const auto&... parts) -> const char* { invalid(parts...); };

plain::Span span_of(Call& call, size_t first, DType dtype) {
  const auto [low, high] = range_of(dtype);
  return {call.read<float>(first)[0], call.read<float>(first + 1)[0], static_cast<double>(low),
          static_cast<double>(high)};
}

void expect_bounds(const Operands& in, size_t first, size_t count) {
  in.expect_at_most(first + count);
  for (size_t i = first; i < first + count; ++i) {
    const bool is_single = std::ranges::all_of(in[i].dims(), [](const Dim& size) { return size.is(1); });
    require(in[i].dtype() == DType::kFloat32 && is_single, "expected one float32 as the end of a range, got ",
            in[i].type);
  }
}

const char* name_of(RangeFormula formula) {
  return std::array{"from_minimum", "on_grid", "on_grid_in_double", "symmetric"}[static_cast<size_t>(formula)];
}

}  // namespace

std::string ToRanged::describe() const {
  return text("to_ranged ", name_of(formula), ties == Ties::kAway ? " ties_away" : "", unbounded ? " unbounded" : "");
}

TensorType ToRanged::infer(const Operands& in) const {
  range_of(to);
  expect_bounds(in, 1, 2);
  require(in[0].dtype() == DType::kFloat32, "expected float32, got ", in[0].dtype());
  return {unbounded ? DType::kInt32 : to, in[0].dims()};
}

void ToRanged::evaluate(Call& call) const {
  plain::to_ranged(formula, ties == Ties::kAway, unbounded, call.read<float>(0), span_of(call, 1, to),
                   call.write<int32_t>());
}

std::string FromRanged::describe() const { return text("from_ranged ", name_of(formula)); }

TensorType FromRanged::infer(const Operands& in) const {
  range_of(in[0].dtype());
  expect_bounds(in, 1, 2);
  return {DType::kFloat32, in[0].dims()};
}

void FromRanged::evaluate(Call& call) const {
  plain::from_ranged(formula, call.read<int32_t>(0), span_of(call, 1, call.input(0).dtype()), call.write<float>());
}

TensorType NarrowRanged::infer(const Operands& in) const {
  expect_bounds(in, 1, 4);
  require(in[0].dtype() == DType::kInt32, "expected int32, got ", in[0].dtype());
  return {DType::kUInt8, in[0].dims()};
}

void NarrowRanged::evaluate(Call& call) const {
  plain::narrow_ranged(call.read<int32_t>(0), span_of(call, 1, DType::kInt32), span_of(call, 3, DType::kUInt8),
                       call.write<uint8_t>(), complain);
}

std::string DeriveRange::describe() const {
  return std::array{"widened_range", "symmetric_range", "product_range"}[static_cast<size_t>(rule)];
}

std::vector<TensorType> DeriveRange::infer(const Operands& in) const {
  range_of(dtype);
  expect_bounds(in, 0, rule == Rule::kProduct ? 4 : 2);
  return {TensorType{}, TensorType{}};
}

void DeriveRange::evaluate(Call& call) const {
  plain::derive_range(rule, span_of(call, 0, dtype), span_of(call, rule == Rule::kProduct ? 2 : 0, dtype),
                      call.write<float>(0)[0], call.write<float>(1)[0], complain);
}

}  // namespace tercel::ir
