#include "ir/ops/scatter.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "ir/ops/complaint.h"
#include "ir/ops/gather.h"

namespace tercel::ir {

std::string ScatterNd::describe() const {
  constexpr std::array kNames = {"", " add", " mul", " min", " max"};
  return text("scatter_nd", kNames[static_cast<size_t>(reduction)]);
}

TensorType ScatterNd::infer(const Operands& in) const {
  in.expect_at_most(3);
  const TensorType picked = GatherNd{}.infer(Operands({&in[0], &in[1]}));
  const auto may_be = [](const Dim& a, const Dim& b) { return a.may_be(b); };
  require(in[2].dtype() == picked.dtype && std::ranges::equal(in[2].dims(), picked.dims, may_be), "expected updates ",
          picked, ", got ", in[2].type);
  // No kernel runs for an empty result, so none would find these indices out of range.
  const auto indexed = std::span(in[0].dims()).first(in[1].dims().back().number());
  require(!in[1].type.is_static() || in[1].type.size() == 0 ||
              std::ranges::none_of(indexed, [](const Dim& size) { return size.is(0); }),
          "every index is out of range for the shape ", in[0].dims());
  return in[0].type;
}

void ScatterNd::evaluate(Call& call) const {
  const View& x = call.input(0);
  const Shape& index_shape = call.input(1).shape;
  const Shape indexed = x.shape.slice(0, static_cast<int>(index_shape.back()));
  const auto scatter = [&]<class T>(std::span<const T> old, std::span<const T> updates, std::span<T> result) {
    plain::scatter(reduction, old, indexed, call.read<int64_t>(1), updates, result, complain_of_input);
  };
  if (reduction == Reduction::kNone) {
    const auto bytes = [](const View& view) {
      return std::span(static_cast<uint8_t*>(view.data), view.size() * view.element_size());
    };
    return scatter.operator()<uint8_t>(bytes(x), bytes(call.input(2)), bytes(call.output()));
  }
  with_work_type(x.dtype(), [&]<class T>(T) { scatter(call.read<T>(0), call.read<T>(2), call.write<T>()); });
}

}  // namespace tercel::ir
