// GELU, in any of the ways in which its factors and its polynomial can be bracketed.
#include <array>
#include <cmath>
#include <numbers>

#include "passes/rules.h"

namespace tercel::passes {
namespace {

using enum BinaryKind;

// Coefficients, from the constant term up.
using Cubic = std::array<double, 4>;

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

// `y` as a polynomial in `x` of the same shape.
std::optional<Cubic> polynomial(const Rewriter& r, ValueId y, ValueId x, int depth = 5) {
  if (y == x) return Cubic{0, 1};
  if (const std::optional<double> c = r[y].scalar(); c && r[y].rank() <= r[x].rank()) return Cubic{*c};
  const auto* const binary = op_of<ir::Binary>(r.producer(y));
  if (binary == nullptr || depth == 0) return std::nullopt;
  std::optional<Cubic> a = polynomial(r, r.producer(y)->input(0), x, depth - 1);
  const std::optional<Cubic> b = a ? polynomial(r, r.producer(y)->input(1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (binary->kind == kAdd || binary->kind == kSub) {
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += binary->kind == kAdd ? (*b)[i] : -(*b)[i];
    return a;
  }
  if (binary->kind == kMul) return product(*a, *b);
  if (binary->kind == kDiv && *b == Cubic{(*b)[0]}) return product(*a, {1 / (*b)[0]});
  if (binary->kind != kPow || (*b != Cubic{2} && *b != Cubic{3})) return std::nullopt;
  const std::optional<Cubic> square = product(*a, *a);
  return square && *b == Cubic{3} ? product(*square, *a) : square;
}

// Exporters write their constants with as few as six digits.
bool has_coefficients(const std::optional<Cubic>& found, const Cubic& exact) {
  return found &&
         std::ranges::equal(*found, exact, [](double a, double b) { return std::abs(a - b) <= 4e-6 * std::abs(b); });
}

// The value from which `y` follows by one step with a number.
ValueId before_step(const Rewriter& r, ValueId y) {
  const Node* const node = r.producer(y);
  if (op_of<ir::Binary>(node) == nullptr) return y;
  return r[node->input(1)].scalar() ? node->input(0) : r[node->input(0)].scalar() ? node->input(1) : y;
}

// (c * x) * (k + k * erf(x / sqrt 2)), or the same with tanh(sqrt(2 / pi) * (x + 0.044715 x^3))
ValueId gelu_of(Rewriter& r, ValueId signal, ValueId gate) {
  const ValueId curve = before_step(r, before_step(r, gate));
  const auto* const unary = op_of<ir::Unary>(r.producer(curve));
  if (unary == nullptr || (unary->kind != UnaryKind::kErf && unary->kind != UnaryKind::kTanh)) return kNoValue;
  const std::optional<Cubic> outer = polynomial(r, gate, curve);
  if (!outer || !has_coefficients(outer, {(*outer)[0], std::copysign((*outer)[0], (*outer)[1])})) return kNoValue;

  // Both curves are odd, so 1 - erf(-t) is 1 + erf(t).
  const double sign = (*outer)[0] * (*outer)[1] < 0 ? -1 : 1;
  const double slope = sign * std::sqrt(2 / std::numbers::pi);
  const bool is_exact = unary->kind == UnaryKind::kErf;
  const Cubic inner = is_exact ? Cubic{0, sign / std::numbers::sqrt2} : Cubic{0, slope, 0, slope * 0.044715};
  for (const ValueId x : {signal, before_step(r, signal)}) {
    const std::optional<Cubic> line = polynomial(r, signal, x);
    if (!line || *line != Cubic{0, (*line)[1]} ||
        !has_coefficients(polynomial(r, r.producer(curve)->input(0), x), inner))
      continue;
    const double rest = 2 * (*line)[1] * (*outer)[0];
    if (!std::isnormal(static_cast<float>(rest))) continue;
    const ValueId gelu = r.add(ir::Unary{is_exact ? UnaryKind::kGelu : UnaryKind::kGeluTanh}, {x});
    return rest == 1 ? gelu : r.add(ir::Binary{kMul}, {gelu, r.scalar(DType::kFloat32, rest)});
  }
  return kNoValue;
}

}  // namespace

// What is left of the factors stays behind as one, which a later halving cancels.
ValueId recognize_gelu(Rewriter& r, const Node& node) {
  if (!is_binary(&node, kMul) || r[node.output()].dtype() != DType::kFloat32) return kNoValue;
  const ValueId found = gelu_of(r, node.input(0), node.input(1));
  return found != kNoValue ? found : gelu_of(r, node.input(1), node.input(0));
}

}  // namespace tercel::passes
