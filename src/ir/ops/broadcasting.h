#pragma once

#include "base/strided.h"
#include "ir/call.h"

namespace tercel::ir {

// A loop over the first N operands, broadcast, and then the result.
template <size_t N>
StridedLoop<N + 1> broadcast_loop(const Call& call) {
  const Shape& shape = call.output().shape;
  std::array<Shape, N + 1> strides;
  for (size_t i = 0; i < N; ++i) strides[i] = broadcast_strides(call.input(i).shape, shape.rank());
  strides[N] = strides_of(shape);
  return {shape, strides};
}

// Calls `visit(offsets)` for each element, with its offsets in those operands and in the result.
template <size_t N, class Visit>
void for_each_broadcast(const Call& call, const Visit& visit) {
  const StridedLoop<N + 1> loop = broadcast_loop<N>(call);
  loop.for_each_row([&](auto at) {
    for (int64_t i = 0; i < loop.row_length(); ++i) {
      visit(at);
      for (size_t t = 0; t <= N; ++t) at[t] += loop.step(t);
    }
  });
}

}  // namespace tercel::ir
