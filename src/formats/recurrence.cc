#include "formats/recurrence.h"

#include <limits>

#include "ir/compose.h"

namespace tercel::formats {
namespace {

using namespace ir;

constexpr int64_t kTimeAxis[] = {0};

}  // namespace

ValueId reversed_steps(Builder& b, ValueId x) {
  constexpr int64_t kBeforeFirst = std::numeric_limits<int64_t>::min();
  return b.add(Slice{}, {x, b.integers({-1}), b.integers({kBeforeFirst}), b.integers(kTimeAxis), b.integers({-1})});
}

ValueIds add_recurrence(Builder& b, const ValueIds& sequences, const ValueIds& initial, bool reverse,
                        const BuildStep& build_step) {
  if (b[sequences[0]].dims()[0].is(1)) {
    Nested step(b, b);
    ValueIds items;
    for (const ValueId sequence : sequences) items.push_back(squeeze(b, sequence, kTimeAxis));
    ValueIds results = build_step(step, items, initial);
    results[0] = unsqueeze(b, results[0], kTimeAxis);
    return results;
  }

  const ValueId steps = sizes_of(b, sequences[0], 0, 1);
  const auto build_body = [&](Nested& body, ValueId iteration, const ValueIds& state) {
    // A negative index counts from the end.
    const ValueId index =
        reverse ? binary(body.b, BinaryKind::kSub, body.b.scalar(DType::kInt64, -1), iteration) : iteration;
    ValueIds items;
    for (const ValueId sequence : sequences) items.push_back(body.b.add(Gather{}, {body.capture(sequence), index}));
    const ValueIds results = build_step(body, items, state);
    return LoopStep{kNoValue, {results.begin() + 1, results.end()}, {results[0]}};
  };
  ValueIds results = add_loop(b, reshape(b, steps, {}), kNoValue, initial, build_body);
  // The loop doesn't say how many items it stacks.
  const ValueId stacked =
      reshape_to(b, results.back(), {steps, sizes_of(b, results.back(), 1, b[results.back()].rank())});
  results.pop_back();
  results.insert(results.begin(), reverse ? reversed_steps(b, stacked) : stacked);
  return results;
}

ValueIds split_gates(Builder& b, ValueId x, int count, int64_t size) {
  if (count == 1) return {x};
  ValueIds gates;
  for (int i = 0; i < count; ++i) gates.push_back(slice(b, x, b[x].rank() - 1, i * size, (i + 1) * size));
  return gates;
}

}  // namespace tercel::formats
