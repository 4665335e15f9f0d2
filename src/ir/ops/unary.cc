#include <cmath>
#include <numbers>

#include "base/check.h"
#include "ir/ops/elementwise.h"

namespace tercel::ir {
namespace {

using enum UnaryKind;

constexpr std::array kUnaryNames = {
    "abs",      "neg",  "sign",      "clamp", "floor",      "ceil",         "round",      "reciprocal", "sqrt",
    "rsqrt",    "exp",  "log",       "sin",   "cos",        "tan",          "asin",       "acos",       "atan",
    "sinh",     "cosh", "asinh",     "acosh", "atanh",      "erf",          "tanh",       "sigmoid",    "silu",
    "softplus", "gelu", "gelu_tanh", "elu",   "leaky_relu", "hard_sigmoid", "hard_swish", "not"};
static_assert(kUnaryNames.size() == static_cast<size_t>(kNot) + 1);

// In this order of comparisons, NaN passes through.
template <class T>
T clamp(T x, T low, T high) {
  return std::min(std::max(x, low), high);
}

template <std::floating_point T>
T apply_unary(UnaryKind kind, T x, T alpha, T beta) {
  switch (kind) {
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kClamp: return clamp(x, alpha, beta);
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kReciprocal: return 1 / x;
    case kSqrt: return std::sqrt(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kErf: return std::erf(x);
    case kTanh: return std::tanh(x);
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kSilu: return x / (1 + std::exp(-x));
    case kSoftplus: return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case kGelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>);
    case kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<T>) * (x + T(0.044715) * x * x * x)));
    case kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kHardSigmoid: return clamp<T>(alpha * x + beta, 0, 1);
    case kHardSwish: return x * clamp<T>(x / 6 + T(0.5), 0, 1);
    case kNot: break;
  }
  return x;
}

template <std::integral T>
T apply_unary(UnaryKind kind, T x, T alpha, T beta) {
  const auto negated = static_cast<T>(0 - static_cast<uint64_t>(x));
  switch (kind) {
    case kAbs: return x > 0 ? x : negated;
    case kNeg: return negated;
    case kSign: return x > 0 ? 1 : x == 0 ? 0 : static_cast<T>(-1);
    case kClamp: return clamp(x, alpha, beta);
    default: return ~x;
  }
}

}  // namespace

std::string Unary::describe() const {
  const char* name = kUnaryNames[static_cast<size_t>(kind)];
  if (kind == kClamp && alpha == 0 && beta > 0 && std::isinf(beta)) return "relu";
  if (kind == kClamp || kind == kHardSigmoid) return text(name, "(", alpha, ",", beta, ")");
  return kind == kElu || kind == kLeakyRelu ? text(name, "(", alpha, ")") : name;
}

TensorType Unary::infer(const Operands& in) const {
  in.expect_at_most(1);
  const DType dtype = in[0].dtype();
  const bool allowed = kind == kNot ? !is_float(dtype) : is_float(dtype) || (kind <= kClamp && is_integer(dtype));
  if (!allowed) unsupported(describe(), " of ", dtype);
  require(!std::isnan(alpha) && !std::isnan(beta), "a parameter is NaN");
  return in[0].type;
}

void Unary::evaluate(Call& call) const {
  const DType dtype = call.input(0).dtype();
  with_work_type(dtype, [&]<class T>(T) {
    const std::array given = {alpha, beta};
    std::array<T, 2> parameters{};
    convert(DType::kFloat64, given.data(), dtype_of<T>(), parameters.data(), 2);
    const auto x = call.read<T>(0);
    std::transform(x.begin(), x.end(), call.write<T>().begin(), [&](T value) {
      return dtype == DType::kBool ? T(value == 0) : apply_unary(kind, value, parameters[0], parameters[1]);
    });
  });
}

std::string Cast::describe() const { return text("cast to=", to); }

TensorType Cast::infer(const Operands& in) const {
  in.expect_at_most(1);
  return {to, in[0].dims()};
}

void Cast::evaluate(Call& call) const {
  convert(call.input(0).dtype(), call.input(0).data, to, call.output().data, call.output().size());
}

Dims Cast::track(const Operands& in) const {
  Dims elements = in[0].partly_known;
  for (Dim& element : elements) {
    if (to == DType::kInt32 && element.is_number()) element = static_cast<int32_t>(element.number());
  }
  return elements;
}

}  // namespace tercel::ir
