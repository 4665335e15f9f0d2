// Long formulas, written as they read: `(x - mean) / deviation` adds its operators to the graph.
//
// C++ evaluates an operator's operands in any order, so at most one of them should itself be a formula.
#pragma once

#include <concepts>

#include "base/check.h"
#include "ir/compose.h"

namespace tercel::formats {

// A value of the graph that is being built. A double beside it is a scalar of its type.
class Term {
 public:
  Term(ir::Builder& builder, ir::ValueId id) : b_(&builder), id_(id) {}
  operator ir::ValueId() const { return id_; }  // NOLINT(google-explicit-constructor)

  ir::Builder& builder() const { return *b_; }
  const ir::Value& value() const { return (*b_)[id_]; }
  DType dtype() const { return value().dtype(); }
  int rank() const { return value().rank(); }

  // Another value of the same graph.
  Term with(ir::ValueId id) const { return {*b_, id}; }
  Term constant(double number) const { return with(b_->scalar(dtype(), number)); }

  Term to(DType dtype) const { return with(ir::cast(*b_, id_, dtype)); }
  // As float32, unless it is float64.
  Term widened() const { return dtype() == DType::kFloat64 ? *this : to(DType::kFloat32); }
  Term apply(UnaryKind kind) const { return with(ir::unary(*b_, kind, id_)); }
  Term apply(BinaryKind kind, Term other) const { return with(ir::binary(*b_, kind, id_, other)); }
  Term apply(BinaryKind kind, std::floating_point auto other) const { return apply(kind, constant(other)); }
  // The axes stay, with the size 1.
  Term reduce(ir::Reduce::Kind kind, const Shape& axes) const { return with(ir::reduce(*b_, kind, id_, axes, true)); }
  Term sum(const Shape& axes) const { return reduce(ir::Reduce::Kind::kSum, axes); }
  Term mean(const Shape& axes) const { return reduce(ir::Reduce::Kind::kMean, axes); }

  // All three are int64 lists. A negative axis counts from the end.
  Term shape() const { return with(b_->add(ir::ShapeOf{}, {id_})); }
  Term sizes(int first, int last) const { return with(ir::sizes_of(*b_, id_, first, last)); }
  Term size(int axis) const { return shape().at(normalize_axis(axis, rank())); }
  // An entry of a list, as a list of one.
  Term at(int64_t index) const { return with(ir::pick(*b_, id_, Shape{index})); }

  // To the concatenation of lists.
  Term reshape(const ir::ValueIds& sizes) const { return with(ir::reshape_to(*b_, id_, sizes)); }
  Term broadcast(const ir::ValueIds& sizes) const {
    return with(b_->add(ir::Broadcast{}, {id_, ir::concat(*b_, sizes)}));
  }
  Term squeeze(const Shape& axes) const { return with(ir::squeeze(*b_, id_, axes)); }
  Term unsqueeze(const Shape& axes) const { return with(ir::unsqueeze(*b_, id_, axes)); }
  Term transpose(const Shape& order) const { return with(ir::transpose(*b_, id_, order)); }
  Term channels_last() const { return with(ir::to_channels_last(*b_, id_)); }
  Term channels_first() const { return with(ir::to_channels_first(*b_, id_)); }
  Term slice(int axis, int64_t start, int64_t end) const { return with(ir::slice(*b_, id_, axis, start, end)); }
  Term gather(ir::ValueId indices, int axis = 0, int batch_dims = 0) const {
    return with(b_->add(ir::Gather{axis, batch_dims}, {id_, indices}));
  }

  // Not an int, which may as well be a ValueId.
  template <class T>
  static constexpr bool kIsOperand = std::same_as<T, Term> || std::floating_point<T>;

#define TERCEL_TERM_OPERATOR(symbol, kind) \
  template <class T>                       \
  Term operator symbol(T other) const {    \
    static_assert(kIsOperand<T>);          \
    return apply(BinaryKind::kind, other); \
  }
  TERCEL_TERM_OPERATOR(+, kAdd)
  TERCEL_TERM_OPERATOR(-, kSub)
  TERCEL_TERM_OPERATOR(*, kMul)
  TERCEL_TERM_OPERATOR(/, kDiv)
  TERCEL_TERM_OPERATOR(<, kLess)
  TERCEL_TERM_OPERATOR(<=, kLessEqual)
  TERCEL_TERM_OPERATOR(&, kAnd)
#undef TERCEL_TERM_OPERATOR

 private:
  ir::Builder* b_;
  ir::ValueId id_;
};

inline Term where(Term condition, Term if_true, Term if_false) {
  return condition.with(condition.builder().add(ir::Select{}, {condition, if_true, if_false}));
}
inline Term where(Term condition, Term if_true, double if_false) {
  return where(condition, if_true, if_true.constant(if_false));
}

// An int64 list of one.
inline Term count_of(ir::Builder& b, int64_t number) { return {b, b.integers({number})}; }
// [0, 1, ...] short of `count`, as int64.
Term positions(Term count);
// Whether 0 <= index < size.
Term is_inside(Term index, Term size);
// Within [0, size - 1].
Term clamped(Term index, Term size);

// x, provided that the whole condition holds: that is checked now if it can be, and else in each run.
Term expect(Term x, Term condition, std::string complaint);
// x, provided that no element is negative. `what` names one.
Term not_negative(Term x, std::string_view what);
// x, provided that its shape is the concatenation of `sizes`. `what` names it.
Term expect_shape(Term x, const ir::ValueIds& sizes, std::string_view what);

}  // namespace tercel::formats
