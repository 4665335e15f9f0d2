#include "base/check.h"
#include "passes/axis_order.h"
#include "unit/passes/checks.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;

// Grows a graph from a mix of operators that is rich in what the passes look for. It computes in float64, so that any
// difference beyond rounding is a fault.
class RandomGraph {
 public:
  RandomGraph(Random& random, bool open_batch) : random_(random) {
    const Dim batch = open_batch ? Dim::symbol("batch") : Dim(random.between(1, 2));
    const auto size = [&] { return random.pick<int64_t>({1, 2, 3, 4, 6}); };
    values_.push_back(b_.input("x", {kType, {batch, size(), size(), size()}}));
  }

  Graph grow() && {
    for (int64_t steps = random_.between(3, 20); steps > 0; --steps) {
      const ValueId x = random_.between(0, 3) == 0 ? any_value() : values_.back();
      try {
        const ValueId result = apply_something(x);
        if (element_count(shape_of(result)) <= 2000) values_.push_back(result);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the operator doesn't suit x, and another is drawn.
      }
    }
    b_.output("last", values_.back());
    while (random_.between(0, 2) == 0) b_.output("other", any_value());
    return std::move(b_).finish();
  }

 private:
  static constexpr DType kType = DType::kFloat64;

  ValueId any_value() { return values_[random_.between(0, std::ssize(values_) - 1)]; }
  ValueId constant(const Shape& shape) { return b_.constant(random_.tensor(kType, shape)); }

  // With 1 for what is open.
  Shape shape_of(ValueId x) const {
    Shape shape;
    for (const Dim& dim : b_[x].dims()) shape.push_back(dim.is_number() ? dim.number() : 1);
    return shape;
  }

  int64_t fixed_size(ValueId x, int axis) const {
    require(axis >= 0 && axis < b_[x].rank() && b_[x].dims()[axis].is_number(), "open");
    return b_[x].dims()[axis].number();
  }

  Shape permutation(int rank) {
    Shape order = identity_permutation(rank);
    for (int i = 1; i < rank; ++i) std::swap(order[i], order[random_.between(0, i)]);
    return order;
  }

  // A constant, a new input or an earlier value that can be broadcast with x.
  ValueId partner(ValueId x) {
    for (int tries = 0; tries < 2; ++tries) {
      const ValueId other = any_value();
      if (same_dims(b_[other].dims(), b_[x].dims())) return other;
    }
    Shape shape = shape_of(x).slice(static_cast<int>(random_.between(0, b_[x].rank())), b_[x].rank());
    for (int64_t& size : shape) size = random_.coin() ? size : 1;
    if (b_[x].type.is_static() && random_.between(0, 9) == 0) shape = Shape{2, 1, 1, 1, 1, 1};
    return random_.between(0, 3) > 0 ? constant(shape) : b_.input("y", {kType, to_dims(shape)});
  }

  ValueId image_operator(ValueId x) {
    require(b_[x].rank() == 4, "no image");
    const Window window{.strides = {random_.between(1, 2), 1},
                        .padding = random_.pick({Padding::kExplicit, Padding::kSameUpper, Padding::kSameLower}),
                        .pads_before = {random_.between(0, 1), 0},
                        .pads_after = {0, random_.between(0, 1)}};
    const Shape taps{std::min(fixed_size(x, 2), random_.between(1, 3)), std::min<int64_t>(fixed_size(x, 3), 2)};
    const int64_t filters = random_.pick<int64_t>({1, 4, 6});
    if (random_.between(0, 2) == 0) x = b_.add(Pad{}, {x, b_.integers({0, 0, 1, 0, 0, 0, 2, 1})});
    const ValueIds operands{to_channels_last(b_, x), constant({filters, taps[0], taps[1], fixed_size(x, 1)}),
                            random_.coin() ? constant({filters}) : kNoValue};
    const Pool pool{random_.pick({Pool::Kind::kMax, Pool::Kind::kAverage}), taps, window, random_.coin()};
    const int64_t choice = random_.between(0, 3);
    // A maximum over nothing but padding is infinite, and sums with it would depend on their order.
    return to_channels_first(b_, choice == 0   ? unary(b_, UnaryKind::kTanh, b_.add(pool, {operands[0]}))
                                 : choice == 1 ? b_.add(ConvTranspose{window}, operands)
                                               : b_.add(Conv{window}, operands));
  }

  ValueId regroup(ValueId x, int axis) {
    const int rank = b_[x].rank();
    const ValueId before = sizes_of(b_, x, 0, axis);
    if (random_.coin()) {
      const int last = static_cast<int>(random_.between(axis, rank));
      return reshape_to(b_, x, {before, size_product(b_, x, axis, last), sizes_of(b_, x, last, rank)});
    }
    const int64_t part = random_.between(1, 3);
    require(fixed_size(x, axis) % part == 0, "indivisible");
    return reshape_to(b_, x,
                      {before, b_.integers({part, fixed_size(x, axis) / part}), sizes_of(b_, x, axis + 1, rank)});
  }

  ValueId dense(ValueId x) {
    if (random_.coin()) x = flatten(b_, x, 1);
    const int64_t depth = fixed_size(x, b_[x].rank() - 1);
    if (random_.between(0, 3) == 0) return b_.add(MatMul{}, {x, swap_last_axes(b_, x)});
    return random_.coin() ? b_.add(MatMul{}, {x, constant({depth, 3})})
                          : b_.add(MatMul{true}, {x, constant({3, depth})});
  }

  ValueId pad(ValueId x, int axis) {
    std::vector<int64_t> pads(size_t{2} * b_[x].rank());
    pads[axis] = random_.between(fixed_size(x, axis) > 1 ? -1 : 0, 2);
    pads[b_[x].rank() + axis] = random_.between(0, 1);
    return b_.add(Pad{random_.pick({Pad::Mode::kConstant, Pad::Mode::kEdge})}, {x, b_.integers(pads)});
  }

  ValueId apply_something(ValueId x) {
    require(b_[x].rank() > 0, "a scalar");
    const int axis = static_cast<int>(random_.between(0, b_[x].rank() - 1));
    switch (random_.between(0, 22)) {
      case 0:
      case 1:
      case 2: return b_.add(Transpose{permutation(b_[x].rank())}, {x});
      case 3:
      case 4:
      case 5: return image_operator(x);
      case 6:
      case 7: return regroup(x, axis);
      case 8:
      case 9: return binary(b_, random_.pick({kAdd, kSub, kMul, kMax, kPRelu}), x, partner(x));
      case 10: return binary(b_, random_.pick({kAdd, kSub, kMul, kMin}), partner(x), x);
      case 11: return binary_scalar(b_, random_.pick({kAdd, kMul, kDiv, kMin}), x, random_.pick({1.0, 3.0, 6.0}));
      case 12: return unary(b_, UnaryKind::kClamp, x, random_.pick({0.0, -0.5}), random_.pick({1.0, 6.0}));
      case 13: return binary(b_, kMul, x, unary(b_, UnaryKind::kSigmoid, x));
      case 14: return b_.add(Concat{axis}, {x, random_.coin() ? x : unary(b_, UnaryKind::kAbs, x)});
      case 15: return slice(b_, x, axis, random_.between(0, fixed_size(x, axis) / 2), random_.pick({100, 2}));
      case 16: return pad(x, axis);
      case 17: return reduce(b_, Reduce::Kind::kSum, x, Shape{axis - b_[x].rank()}, random_.coin());
      case 18: return b_.add(Softmax{axis}, {x});
      case 19: return b_.add(Resize{{axis}}, {x, b_.integers({fixed_size(x, axis) * random_.between(1, 2)})});
      case 20:
        require(fixed_size(x, axis) > 0, "empty");
        return b_.add(Gather{axis}, {x, random_.coin() ? b_.integers({-1, 0}) : b_.scalar(DType::kInt32, -1)});
      case 21: return b_.add(Broadcast{}, {partner(x), b_.add(ShapeOf{}, {x})});
      default: return dense(x);
    }
  }

  Random& random_;
  Builder b_;
  ValueIds values_;
};

int64_t elements_transposed(const Graph& graph) {
  int64_t count = 0;
  for (const Node& node : graph.nodes) {
    const auto* transpose = node.op.as<Transpose>();
    const TensorType& type = graph[node.input(0)].type;
    if (transpose != nullptr && passes::moves_data(type.dims, transpose->permutation)) count += type.size();
  }
  return count;
}

TEST(RandomGraphs, KeepTheirAnswersAndMoveNoMoreData) {
  for (uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool open_batch = seed % 3 == 0;
    const Graph graph = RandomGraph(random, open_batch).grow();
    const Graph optimized = checked_optimize(graph, inputs_for(graph, random, random.between(0, 3)));
    if (!open_batch) {
      EXPECT_LE(elements_transposed(optimized), elements_transposed(graph));
    }
  }
}

}  // namespace
}  // namespace tercel::test
