#include <cmath>
#include <cstring>

#include "base/check.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/elementwise.h"

namespace tercel::ir {
namespace {

using enum BinaryKind;

constexpr std::array kBinaryNames = {"add",   "sub",  "mul",        "div",   "floor_div", "mod",        "floor_mod",
                                     "pow",   "max",  "min",        "prelu", "atan2",     "shift_left", "shift_right",
                                     "equal", "less", "less_equal", "and",   "or",        "xor"};
static_assert(kBinaryNames.size() == static_cast<size_t>(kXor) + 1);

bool is_comparison(BinaryKind kind) { return kind >= kEqual && kind <= kLessEqual; }

bool is_defined(BinaryKind kind, DType dtype) {
  if (is_float(dtype)) return kind <= kAtan2 || is_comparison(kind);
  return is_integer(dtype) ? kind != kAtan2 : dtype == DType::kBool && kind >= kEqual;
}

// Calls `body` with the function of `kind`.
template <std::floating_point T, class Body>
void with_function(BinaryKind kind, Body&& body) {
  switch (kind) {
    case kAdd: return body([](T a, T b) { return a + b; });
    case kSub: return body([](T a, T b) { return a - b; });
    case kMul: return body([](T a, T b) { return a * b; });
    case kDiv: return body([](T a, T b) { return a / b; });
    case kFloorDiv: return body([](T a, T b) { return std::floor(a / b); });
    case kMod: return body([](T a, T b) { return std::fmod(a, b); });
    case kFloorMod:
      return body([](T a, T b) {
        const T rest = std::fmod(a, b);
        if (rest == 0) return std::copysign(rest, b);
        return (rest < 0) != (b < 0) ? rest + b : rest;
      });
    case kPow: return body([](T a, T b) { return std::pow(a, b); });
    case kAtan2: return body([](T a, T b) { return std::atan2(a, b); });
    case kMax: return body([](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
    case kMin: return body([](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
    default: return body([](T a, T b) { return a < 0 ? a * b : a; });
  }
}

template <class T>
constexpr bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <std::integral T>
T divide(BinaryKind kind, T a, T b) {
  if (b == 0) fail(ErrorKind::kInvalidInput, "integer division by zero");
  const bool negates = is_negative(b) && b == static_cast<T>(-1);  // The one quotient that can overflow.
  const T quotient = negates ? static_cast<T>(0 - static_cast<uint64_t>(a)) : a / b;
  const T rest = negates ? 0 : a % b;
  const bool rounded_up = rest != 0 && is_negative(rest) != is_negative(b);
  if (kind == kDiv || kind == kMod) return kind == kDiv ? quotient : rest;
  if (kind == kFloorDiv) return rounded_up ? quotient - 1 : quotient;
  return rounded_up ? rest + b : rest;
}

template <std::integral T>
T power(T base, T exponent) {
  if (is_negative(exponent)) {
    const T inverse = divide<T>(kDiv, 1, base);
    return exponent % 2 != 0 ? inverse : inverse * inverse;
  }
  uint64_t result = 1;
  for (auto factor = static_cast<uint64_t>(base); exponent != 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return static_cast<T>(result);
}

template <std::integral T>
T shift(BinaryKind kind, T a, T distance) {
  if (is_negative(distance)) fail(ErrorKind::kInvalidInput, "a shift by ", distance, " bits");
  if (distance >= 64) return kind == kShiftRight && is_negative(a) ? static_cast<T>(-1) : 0;
  return kind == kShiftLeft ? static_cast<T>(static_cast<uint64_t>(a) << distance) : a >> distance;
}

template <std::integral T, class Body>
void with_function(BinaryKind kind, Body&& body) {
  body([kind](T a, T b) {
    const auto bits = static_cast<uint64_t>(a);  // Unsigned arithmetic wraps.
    switch (kind) {
      case kAdd: return static_cast<T>(bits + b);
      case kSub: return static_cast<T>(bits - b);
      case kMul: return static_cast<T>(bits * b);
      case kPow: return power(a, b);
      case kMax: return std::max(a, b);
      case kMin: return std::min(a, b);
      case kPRelu: return is_negative(a) ? static_cast<T>(bits * b) : a;
      case kShiftLeft:
      case kShiftRight: return shift(kind, a, b);
      case kAnd: return a & b;
      case kOr: return a | b;
      case kXor: return a ^ b;
      default: return divide(kind, a, b);
    }
  });
}

template <class T, class Function>
void apply(Call& call, Function function) {
  const StridedLoop<3> loop = broadcast_loop<2>(call);
  const T* a = call.read<T>(0).data();
  const T* b = call.read<T>(1).data();
  auto* result = call.write<decltype(function(T{}, T{}))>().data();
  loop.for_each_row([&, length = loop.row_length(), a_step = loop.step(0), b_step = loop.step(1)](const auto& at) {
    for (int64_t i = 0; i < length; ++i) result[at[2] + i] = function(a[at[0] + i * a_step], b[at[1] + i * b_step]);
  });
}

}  // namespace

std::string Binary::describe() const { return kBinaryNames[static_cast<size_t>(kind)]; }

TensorType Binary::infer(const Operands& in) const {
  in.expect_at_most(2);
  in.expect_same_dtype(0, 2);
  const DType dtype = in[0].dtype();
  if (!is_defined(kind, dtype)) unsupported(describe(), " of ", dtype);
  return {is_comparison(kind) ? DType::kBool : dtype, broadcast(in[0].dims(), in[1].dims())};
}

void Binary::evaluate(Call& call) const {
  with_work_type(call.input(0).dtype(), [&]<class T>(T) {
    if (is_comparison(kind)) {
      apply<T>(call, [this](T a, T b) { return kind == kEqual ? a == b : kind == kLess ? a < b : a <= b; });
    } else {
      with_function<T>(kind, [&](auto function) { apply<T>(call, function); });
    }
  });
}

Dims Binary::track(const Operands& in) const {
  if (in[0].rank() > 1 || in[1].rank() > 1 || !is_tracked(in[0].type) || !is_tracked(in[1].type)) return {};
  const Dims a = in[0].elements();
  const Dims b = in[1].elements();
  Dims result(a.empty() || b.empty() ? 0 : std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) {
    const Dim& x = a[i % a.size()];
    const Dim& y = b[i % b.size()];
    if (x.is_number() && y.is_number()) {
      int64_t number = 0;
      with_function<int64_t>(kind, [&](auto function) { number = function(x.number(), y.number()); });
      result[i] = in[0].dtype() == DType::kInt32 ? static_cast<int32_t>(number) : number;
    } else if (kind == kAdd || kind == kMul) {
      result[i] = kind == kAdd ? x + y : x * y;
    }
  }
  return result;
}

TensorType Select::infer(const Operands& in) const {
  in.expect_at_most(3);
  in.expect_same_dtype(1, 3);
  require(in[0].dtype() == DType::kBool, "expected a bool condition, got ", in[0].dtype());
  return in[1].type.with_dims(broadcast(in[0].dims(), broadcast(in[1].dims(), in[2].dims())));
}

void Select::evaluate(Call& call) const {
  const StridedLoop<4> loop = broadcast_loop<3>(call);
  const auto condition = call.read<uint8_t>(0);
  const View& result = call.output();
  loop.for_each_row([&](const auto& at) {
    for (int64_t i = 0; i < loop.row_length(); ++i) {
      const size_t chosen = condition[at[0] + i * loop.step(0)] != 0 ? 1 : 2;
      std::memcpy(result.at(at[3] + i), call.input(chosen).at(at[chosen] + i * loop.step(chosen)),
                  result.element_size());
    }
  });
}

}  // namespace tercel::ir
