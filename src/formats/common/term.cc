#include "formats/common/term.h"

#include <algorithm>

#include "formats/common/positions.h"

namespace tercel::formats {

using namespace ir;
using enum BinaryKind;

Term positions(Term count) { return count.with(count_up(count.builder(), count)); }

Term is_inside(Term index, Term size) {
  const Term is_not_before = index.constant(0) <= index;
  return is_not_before & (index < size);
}

Term clamped(Term index, Term size) { return index.apply(kMin, size - 1.0).apply(kMax, 0.0); }

Term expect(Term x, Term condition, std::string complaint) {
  return x.with(provided(x.builder(), x, condition, std::move(complaint)));
}

Term not_negative(Term x, std::string_view what) { return x.with(at_least(x.builder(), x, 0, what)); }

Term expect_shape(Term x, const ValueIds& sizes, std::string_view what) {
  const Term wanted = x.with(concat(x.builder(), sizes));
  const Dims dims = wanted.value().elements();
  require(std::ranges::equal(x.value().dims(), dims, &Dim::may_be), "expected ", what, " to have the shape ", dims,
          ", got ", x.value().dims());
  if (same_dims(x.value().dims(), dims)) return x;
  // The check goes through the list with open sizes, so that a plan makes it once and no elements are copied.
  const Term actual = x.shape();
  return x.reshape({expect(actual.value().known ? wanted : actual, actual.apply(kEqual, wanted),
                           text("expected ", what, " to have a shape that suits the other inputs"))});
}

}  // namespace tercel::formats
