// Branches and loops.
#include "formats/onnx/ops/control.h"

#include <algorithm>
#include <limits>

#include "formats/onnx/lowering.h"
#include "ir/ops/expect.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

ValueIds joined(ValueIds first, std::span<const ValueId> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Branch read_branch(Context& c, const proto::Graph& graph, const Continuation& then) {
  const size_t refusals_before = c.reader.refusals.size();
  Branch branch = try_branch(c.b, [&](Nested& nested) {
    Level level(c.scope().level(), nested);
    return c.reader.read_subgraph(graph, c.scope(), level, {}, then);
  });
  if (branch.fault) c.reader.refusals.resize(refusals_before);
  return branch;
}

ValueIds lower_plain_if(Context& c) { return lower_if(c, just_return); }

ValueIds read_body(Context& c, const proto::Graph& body, Level& level, const ValueIds& inputs, size_t least_results) {
  require(body.outputs.size() >= least_results, "expected a body with at least ", least_results, " outputs, got ",
          body.outputs.size());
  try {
    return c.reader.read_subgraph(body, c.scope(), level, inputs);
  } catch (const RanksDiffer&) {
    unsupported("a result whose rank depends on a branch");
  }
}

ValueIds inputs_in(Context& c, size_t first, size_t last) {
  ValueIds values;
  for (size_t i = first; i < last; ++i) values.push_back(c.input(i));
  return values;
}

// As in ONNX Runtime, the body's condition counts even if the node is given none to start with.
ValueIds lower_loop(Context& c) {
  const proto::Graph& body = c.subgraph("body");
  require(body.inputs.size() >= 2, "expected a body with at least 2 inputs, got ", body.inputs.size());
  const ValueId trips = c.optional_input(0);
  const ValueId condition = c.optional_input(1);
  const ValueIds initial = inputs_in(c, 2, c.input_count());
  return add_loop(c.b, trips, condition, initial, [&](Nested& nested, ValueId iteration, const ValueIds& carried) {
    Level level(c.scope().level(), nested, iteration);
    ValueIds counters{iteration, level.b.scalar(DType::kBool, 1)};
    for (size_t i = 0; i < counters.size(); ++i) {
      const std::optional<Dims>& declared = body.inputs[i].dims;
      if (declared && declared->size() == 1) counters[i] = reshape(level.b, counters[i], {1});
    }
    const ValueIds results = read_body(c, body, level, joined(counters, carried), 1 + carried.size());
    const auto items = results.begin() + 1 + std::ssize(carried);
    return LoopStep{results[0], {results.begin() + 1, items}, {items, results.end()}};
  });
}

struct Sequence {
  ValueId values;
  int axis = 0;
  bool is_reversed = false;
};

// The size, as a list of one, that all have along their axes.
ValueId common_length(Builder& b, std::span<const Sequence> sequences) {
  const Sequence& first = sequences[0];
  ValueId length = sizes_of(b, first.values, first.axis, first.axis + 1);
  for (const Sequence& other : sequences.subspan(1)) {
    const Dim& expected = b[first.values].dims()[first.axis];
    const Dim& size = b[other.values].dims()[other.axis];
    require(size.may_be(expected), "the inputs to scan have the lengths ", expected, " and ", size);
    if (size.is_number() && expected.is_number()) continue;
    const ValueId same = binary(b, kEqual, length, sizes_of(b, other.values, other.axis, other.axis + 1));
    length = b.add(Expect{"the inputs to scan differ in length"}, {length, same});
  }
  return length;
}

// Runs the body on the first `length` items of each sequence. Returns the last states, then the stacked results.
ValueIds scan(Context& c, const proto::Graph& body, Level& outer, const ValueIds& initial,
              std::span<const Sequence> sequences, ValueId length) {
  const ValueId trips = reshape(outer.b, length, {});
  return add_loop(outer.b, trips, kNoValue, initial, [&](Nested& nested, ValueId iteration, const ValueIds& states) {
    Level level(outer, nested, iteration);
    Builder& b = level.b;
    ValueIds inputs = states;
    for (const Sequence& sequence : sequences) {
      const ValueId index = sequence.is_reversed
                                ? binary(b, kSub, binary_scalar(b, kSub, nested.capture(trips), 1), iteration)
                                : iteration;
      inputs.push_back(b.add(Gather{sequence.axis}, {nested.capture(sequence.values), index}));
    }
    const ValueIds results = read_body(c, body, level, inputs, states.size());
    const auto items = results.begin() + std::ssize(states);
    return LoopStep{kNoValue, {results.begin(), items}, {items, results.end()}};
  });
}

// An attribute with an entry for each sequence, which is 0 by default.
Integers per_sequence(Context& c, std::string_view name, size_t count) {
  Integers list = c.attribute(name, Integers(count));
  require(list.size() == count, "expected ", count, " entries in '", name, "', got ", list.size());
  return list;
}

bool is_reverse(int64_t direction) {
  require(direction == 0 || direction == 1, "expected 0 or 1 as a direction, got ", direction);
  return direction == 1;
}

// In opset 8, every input has a batch axis in front, and each sequence of the batch may have a length of its own.
ValueIds lower_batched_scan(Context& c, const proto::Graph& body, size_t state_count) {
  const ValueId lengths = c.optional_input(0);
  const Integers directions = per_sequence(c, "directions", c.input_count() - 1 - state_count);
  std::vector<Sequence> batches;
  std::vector<Sequence> steps;
  for (size_t i = 1; i < c.input_count(); ++i) {
    const ValueId x = c.input(i);
    batches.push_back({x, normalize_axis(0, c.b[x].rank())});
    if (i > state_count) steps.push_back({x, normalize_axis(1, c.b[x].rank())});
  }
  if (lengths != kNoValue) {
    require(c.b[lengths].rank() == 1, "expected a list of lengths, got ", c.b[lengths].type);
    batches.push_back({lengths});
  }
  const ValueId longest = common_length(c.b, steps);

  return add_loop(c.b, common_length(c.b, batches), kNoValue, {}, [&](Nested& nested, ValueId row, const ValueIds&) {
    Level level(c.scope().level(), nested, row);
    Builder& b = level.b;
    const auto row_of = [&](ValueId x) { return b.add(Gather{}, {nested.capture(x), row}); };
    ValueIds states;
    for (size_t i = 0; i < state_count; ++i) states.push_back(row_of(batches[i].values));
    std::vector<Sequence> sequences;
    for (size_t i = 0; i < steps.size(); ++i)
      sequences.push_back({row_of(steps[i].values), 0, is_reverse(directions[i])});

    const ValueId full = nested.capture(longest);
    const ValueId length = lengths != kNoValue ? reshape(b, row_of(lengths), {1}) : full;
    const ValueId fits =
        b.add(Binary{kAnd}, {binary(b, kLess, b.integers({0}), length), binary(b, kLessEqual, length, full)});
    const ValueId checked = b.add(Expect{"a sequence's length is out of range"}, {length, fits});
    ValueIds results = scan(c, body, level, states, sequences, checked);
    for (size_t i = state_count; i < results.size(); ++i) {
      const int rank = b[results[i]].rank();
      const ValueIds pads{b.integers(Integers(rank)), binary(b, kSub, full, length), b.integers(Integers(rank - 1))};
      results[i] = b.add(Pad{}, {results[i], concat(b, pads)});
    }
    return LoopStep{kNoValue, {}, results};
  });
}

ValueIds lower_scan(Context& c) {
  const proto::Graph& body = c.subgraph("body");
  const bool is_batched = c.opset < 9;
  const int64_t given = static_cast<int64_t>(c.input_count()) - (is_batched ? 1 : 0);
  const auto count = c.attribute<int64_t>("num_scan_inputs");
  require(count >= 1 && count <= given, "can't scan ", count, " of ", given, " inputs");
  const size_t state_count = given - count;
  if (is_batched) return lower_batched_scan(c, body, state_count);

  const ValueIds states = inputs_in(c, 0, state_count);
  const Integers input_axes = per_sequence(c, "scan_input_axes", count);
  const Integers input_directions = per_sequence(c, "scan_input_directions", count);
  std::vector<Sequence> sequences;
  for (int64_t i = 0; i < count; ++i) {
    const ValueId x = c.input(state_count + i);
    sequences.push_back({x, normalize_axis(input_axes[i], c.b[x].rank()), is_reverse(input_directions[i])});
  }
  ValueIds results = scan(c, body, c.scope().level(), states, sequences, common_length(c.b, sequences));

  const std::span<ValueId> stacks = std::span(results).subspan(state_count);
  const Integers axes = per_sequence(c, "scan_output_axes", stacks.size());
  const Integers directions = per_sequence(c, "scan_output_directions", stacks.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (is_reverse(directions[i])) {
      const ValueId back = c.b.integers({-1});
      stacks[i] = c.b.add(
          Slice{}, {stacks[i], back, c.b.integers({std::numeric_limits<int64_t>::min()}), c.b.integers({0}), back});
    }
    Shape order = identity_permutation(c.b[stacks[i]].rank());
    std::rotate(order.begin(), order.begin() + 1, order.begin() + 1 + normalize_axis(axes[i], order.rank()));
    stacks[i] = transpose(c.b, stacks[i], order);
  }
  return results;
}

constexpr Lowering kControlLowerings[] = {{"If", lower_plain_if}, {"Loop", lower_loop}, {"Scan", lower_scan, 8}};

}  // namespace

ValueIds lower_if(Context& c, const Continuation& then) {
  const ValueId condition = c.input(0);
  const proto::Graph& then_graph = c.subgraph("then_branch");
  const proto::Graph& else_graph = c.subgraph("else_branch");
  c.check_all_read();
  const bool may_be_one = std::ranges::all_of(c.b[condition].dims(), [](const Dim& dim) { return dim.may_be(1); });
  require(c.b[condition].dtype() == DType::kBool && may_be_one, "expected one bool as the condition, got ",
          c.b[condition].type);
  require(then_graph.outputs.size() == else_graph.outputs.size(), "the branches have ", then_graph.outputs.size(),
          " and ", else_graph.outputs.size(), " results");
  c.b.set_origin(c.describe());
  if (const std::optional<double> known = c.b[condition].scalar()) {
    return c.reader.read_subgraph(*known != 0 ? then_graph : else_graph, c.scope(), c.scope().level(), {}, then);
  }

  const Branch yes = read_branch(c, then_graph, then);
  return join_branches(c.b, condition, yes, read_branch(c, else_graph, then));
}

Lowerings control_lowerings() { return kControlLowerings; }

}  // namespace tercel::formats::onnx
