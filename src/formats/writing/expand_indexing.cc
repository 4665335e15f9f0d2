#include <numeric>

#include "base/dtype.h"
#include "formats/common/movement.h"
#include "formats/common/shapes.h"
#include "formats/writing/expansions.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using enum BinaryKind;

Term from_front(Term indices, Term sizes) {
  indices = indices.dtype() == DType::kInt32 ? indices : indices.to(DType::kInt64);
  return indices + (indices < 0.0).to(indices.dtype()) * sizes.to(indices.dtype());
}

Term product_of(Term x, int first, int last) { return x.with(size_product(x.builder(), x, first, last)); }

// The places in [0, size) that a mode of Pad takes for `places`.
Term folded_places(Pad::Mode mode, Term places, Term size) {
  if (mode == Pad::Mode::kEdge) return clamped(places, size);
  if (mode == Pad::Mode::kWrap) return places.apply(kFloorMod, size);
  const bool repeats_edge = mode == Pad::Mode::kSymmetric;
  const Term period = (size * 2.0 - (repeats_edge ? 0.0 : 2.0)).apply(kMax, 1.0);
  const Term phase = places.apply(kFloorMod, period);
  return phase.apply(kMin, period - phase - (repeats_edge ? 1.0 : 0.0));
}

float scale_of(const Value* scales, int index) {
  return scales != nullptr ? to_vector<float>(scales->known)[index] : 0;
}

Term resized_size(const Node& node, Term x, int index) {
  if (node.input(1) != kNoValue) return x.with(node.input(1)).to(DType::kInt64).at(index);
  const Term size = x.size(static_cast<int>(core_of(node.op).as<Resize>()->axes[index]));
  return (size.to(DType::kFloat32) * x.with(node.input(2)).to(DType::kFloat32).at(index)).to(DType::kInt64);
}

// Where the results lie along one axis, as Resize::sample has it.
Term source_coordinates(const Resize& op, Term input, Term output, std::optional<Term> given_scale) {
  using enum Resize::Coordinates;
  const Term at = positions(output).to(DType::kFloat32);
  input = input.to(DType::kFloat32);
  output = output.to(DType::kFloat32);
  if (op.coordinates == kAlignCorners) {
    const Term gaps = (output - 1.0).apply(kMax, 1.0);
    return op.multiply_by_step ? at * ((input - 1.0) / gaps) : at * (input - 1.0) / gaps;
  }
  const Term scale = given_scale ? *given_scale : output / input;
  const Term centre = op.coordinates == kAsymmetric ? at : at + 0.5;
  const Term place = op.multiply_by_step ? centre * (input / output) : centre / scale;
  if (op.coordinates == kAsymmetric || op.coordinates == kPixelCenter) return place;
  if (op.coordinates == kHalfPixelOrZero) return (place - 0.5) * (output.constant(1) < output).to(DType::kFloat32);
  return op.coordinates == kHalfPixel ? place - 0.5 : (input - output / scale) * 0.5 + place - 0.5;
}

Term nearest(Resize::Rounding rounding, Term places) {
  using enum Resize::Rounding;
  const bool rounds_up = rounding == kCeil || rounding == kHalfDown;
  if (rounding == kHalfDown || rounding == kHalfUp) places = places + (rounds_up ? -0.5 : 0.5);
  return places.apply(rounds_up ? UnaryKind::kCeil : UnaryKind::kFloor);
}

}  // namespace

Results gather_indices(Builder& b, const Node& node) {
  return from_front({b, node.input(1)}, Term(b, node.input(0)).size(node.op.as<Gather>()->axis).squeeze({0}));
}

Results nd_indices(Builder& b, const Node& node) {
  const Term indices(b, node.input(1));
  return from_front(indices, Term(b, node.input(0)).sizes(0, static_cast<int>(indices.value().dims().back().number())));
}

Results spell_gather(Builder& b, const Node& node) {
  const auto [axis, batch_dims] = *node.op.as<Gather>();
  if (batch_dims == 0) unsupported("it has no gather of ", b[node.input(0)].dtype());
  const Term x(b, node.input(0));
  const Term indices = x.with(gather_indices(b, node).ids[0]).to(DType::kInt64);
  const Term batch = product_of(x, 0, batch_dims);
  const Term between = product_of(x, batch_dims, axis);
  const Term inner = product_of(x, axis + 1, x.rank());
  const Term rows = x.reshape({batch, between, x.size(axis), inner})
                        .transpose({0, 2, 1, 3})
                        .reshape({batch * x.size(axis), between, inner});
  const Term places = indices.reshape({batch, product_of(indices, batch_dims, indices.rank())}) +
                      (positions(batch) * x.size(axis)).unsqueeze({1});
  return rows.gather(places)
      .transpose({0, 2, 1, 3})
      .reshape({x.sizes(0, axis), indices.sizes(batch_dims, indices.rank()), x.sizes(axis + 1, x.rank())});
}

Results spell_gather_nd(Builder& b, const Node& node) {
  const int first = node.op.as<GatherNd>()->batch_dims;
  const Term x(b, node.input(0));
  const Term indices = x.with(node.input(1)).to(DType::kInt64);
  const int end = first + static_cast<int>(indices.value().dims().back().number());
  const Term sizes = x.sizes(first, end);
  const ValueId places =
      reduce(b, Reduce::Kind::kSum, from_front(indices, sizes) * x.with(strides_for(b, sizes)), Shape{-1}, false);
  return x.reshape({x.sizes(0, first), product_of(x, first, end), x.sizes(end, x.rank())}).gather(places, first, first);
}

Results spell_scatter(Builder& b, const Node& node) {
  if (node.op.as<ScatterNd>()->reduction != ScatterNd::Reduction::kNone) unsupported("it has no ", node.op.describe());
  const Term x(b, node.input(0));
  const Term indices = x.with(node.input(1));
  const Term updates = x.with(node.input(2));
  const auto depth = static_cast<int>(indices.value().dims().back().number());
  if (indices.value().constant && x.value().type.is_static()) {
    const Term rows = product_of(x, 0, depth);
    const Term picks = product_of(indices, 0, indices.rank() - 1);
    const Term inner = product_of(x, depth, x.rank());
    const ValueId sources =
        b.add(ScatterNd{}, {positions(rows).reshape({x.sizes(0, depth)}), indices,
                            (positions(picks) + rows).reshape({indices.sizes(0, indices.rank() - 1)})});
    return x.with(concat(b, {x.reshape({rows, inner}), updates.reshape({picks, inner})}))
        .gather(reshape(b, sources, {-1}))
        .reshape({x.shape()});
  }
  const auto placed = [&](Term values) {
    return x.with(
        b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {values.constant(0).broadcast({x.shape()}), indices, values}));
  };
  const Term hits = placed(x.with(b.scalar(DType::kInt32, 1)).broadcast({updates.shape()}));
  return where(hits.apply(kEqual, 0.0), x, placed(updates));
}

bool pads_outwards(const Site& site) {
  const auto pads = site[1].integers();
  return site.as<PadOutwards>() != nullptr ||
         (pads && std::ranges::all_of(*pads, [](int64_t amount) { return amount >= 0; }));
}

Results spell_pad(Builder& b, const Node& node) {
  const Pad::Mode mode = node.op.as<Pad>()->mode;
  Term x(b, node.input(0));
  const int rank = x.rank();
  const Term given = x.with(reshape(b, node.input(1), {2 * rank})).to(DType::kInt64);
  const Term crops = given.apply(kMin, 0.0);
  const Term pads = given.apply(kMax, 0.0);
  const Dims known_crops = crops.value().elements();
  const Dims known_pads = pads.value().elements();
  const auto is_none = [&](const Dims& list, int axis) { return list[axis].is(0) && list[rank + axis].is(0); };
  // With a constant, more may be cropped than there is, so that comes last.
  if (mode == Pad::Mode::kConstant)
    x = x.with(b.add(pads.value().known ? Op(Pad{}) : Op(PadOutwards{}), {x, pads, node.input(2)}));
  for (int axis = 0; axis < rank; ++axis) {
    if (!is_none(known_crops, axis)) {
      x = x.with(b.add(Slice{}, {x, crops.at(axis).apply(UnaryKind::kNeg), x.size(axis) + crops.at(rank + axis),
                                 count_of(b, axis)}));
    }
    if (mode == Pad::Mode::kConstant || is_none(known_pads, axis)) continue;
    const Term places = positions(x.size(axis) + pads.at(axis) + pads.at(rank + axis)) - pads.at(axis);
    x = x.gather(folded_places(mode, places, x.size(axis)), axis);
  }
  return x;
}

Results broadcast_shape(Builder& b, const Node& node) {
  const TensorType type = node.op.infer(b.graph().operands(node.inputs))[0];
  if (type.is_static()) return b.integers(type.shape());
  const auto with_ones = [&](Term list) {
    const auto missing = type.rank() - static_cast<int>(list.value().elements().size());
    return missing == 0 ? list : list.with(concat(b, {b.integers(Shape::filled(missing, 1)), list}));
  };
  const Term wanted = with_ones(Term(b, reshape(b, node.input(1), {-1})).to(DType::kInt64));
  const Term x(b, node.input(0));
  return x.rank() == 0 ? wanted : where(wanted.apply(kEqual, 1.0), with_ones(x.shape()), wanted);
}

Results spell_slice(Builder& b, const Node& node) {
  Term x(b, node.input(0));
  const auto axes = b[node.input(3)].integers();
  if (!axes) unsupported("axes that only a run decides");
  for (int64_t i = 0; i < std::ssize(*axes); ++i) {
    const int axis = normalize_axis((*axes)[i], x.rank());
    const auto entry = [&](size_t index) {
      return node.input(index) == kNoValue ? kNoValue : pick(b, node.input(index), Shape{i});
    };
    const Term rows = x.reshape({product_of(x, 0, axis), x.size(axis), product_of(x, axis + 1, x.rank())});
    const Term part = x.with(b.add(Slice{}, {rows, entry(1), entry(2), count_of(b, 1), entry(4)}));
    x = part.reshape({x.sizes(0, axis), part.size(1), x.sizes(axis + 1, x.rank())});
  }
  return x;
}

Results spell_transpose(Builder& b, const Node& node) {
  const Shape& wanted = node.op.as<Transpose>()->permutation;
  const Term given(b, node.input(0));
  Term x = given;
  Shape order = identity_permutation(wanted.rank());
  for (int place = 0; place < wanted.rank(); ++place) {
    const auto from = static_cast<int>(std::ranges::find(order, wanted[place]) - order.begin());
    if (from == place) continue;
    const auto merged = [&](int first, int last) {
      Term size = count_of(b, 1);
      for (const int64_t axis : order.slice(first, last)) size = size * given.size(static_cast<int>(axis));
      return size;
    };
    x = x.reshape({merged(0, place), merged(place, from), merged(from, from + 1), merged(from + 1, order.rank())})
            .transpose({0, 2, 1, 3});
    std::rotate(order.begin() + place, order.begin() + from, order.begin() + from + 1);
  }
  return x.reshape({pick(b, given.shape(), wanted)});
}

bool samples_alike(const Site& site, const Resize& other) {
  constexpr float kSlack = 1e-5F;
  const Resize& op = *site.as<Resize>();
  if (site.has(2) && !site[2].known) return false;
  for (int i = 0; i < op.axes.rank(); ++i) {
    const int64_t axis = op.axes[i] + (site.has_channels_first() ? 1 : 0);
    const float scale = scale_of(site.has(2) ? &site[2] : nullptr, i);
    // Open sizes are tried with some that tell the ways to sample apart.
    const auto tried = [](const Dim& dim, const Shape& probes) {
      return dim.is_number() ? Shape{dim.number()} : probes;
    };
    for (const int64_t input : tried(site[0].dims()[axis], {1, 3, 4, 7, 16})) {
      if (input == 0) continue;  // Nothing can be sampled, in either way.
      const Shape scaled{std::max<int64_t>(static_cast<int64_t>(static_cast<float>(input) * scale), 1)};
      for (const int64_t output : tried(site.result().dims()[axis], scale > 0 ? scaled : Shape{1, 2, 8, 32})) {
        for (int64_t position = 0; position < output; ++position) {
          const auto place = [&](const Resize::Sample& sample) {
            return static_cast<float>(sample.low) + sample.weight;
          };
          const float wanted = place(op.sample(position, input, output, scale));
          if (std::abs(place(other.sample(position, input, output, 0)) - wanted) > kSlack + wanted * 0x1p-22F)
            return false;
        }
      }
    }
  }
  return true;
}

Results resized_shape(Builder& b, const Node& node) {
  const Term given(b, node.input(0));
  const Term x = node.op.is<ChannelsFirst>() ? given.channels_last() : given;
  const Shape& axes = core_of(node.op).as<Resize>()->axes;
  ValueIds sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(x.size(axis));
  for (int i = 0; i < axes.rank(); ++i) sizes[axes[i]] = resized_size(node, x, i);
  if (node.op.is<ChannelsFirst>()) std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
  return concat(b, sizes);
}

Results spell_resize(Builder& b, const Node& node) {
  const Resize& op = *node.op.as<Resize>();
  Term x(b, node.input(0));
  for (int i = 0; i < op.axes.rank(); ++i) {
    const auto axis = static_cast<int>(op.axes[i]);
    const Term input = x.size(axis);
    const std::optional<Term> scale =
        node.input(2) != kNoValue ? std::optional(x.with(node.input(2)).to(DType::kFloat32).at(i)) : std::nullopt;
    const Term last = (input - 1.0).to(DType::kFloat32);
    const Term places =
        source_coordinates(op, input, resized_size(node, x, i), scale).apply(kMax, 0.0).apply(kMin, last);
    if (op.mode == Resize::Mode::kNearest) {
      x = x.gather(nearest(op.rounding, places).to(DType::kInt32), axis);
      continue;
    }
    const Term below = places.apply(UnaryKind::kFloor);
    const Term low = x.gather(below.to(DType::kInt32), axis);
    const Term high = x.gather((below + 1.0).apply(kMin, last).to(DType::kInt32), axis);
    x = (high - low) * x.with(with_rank(b, (places - below).to(x.dtype()), x.rank() - axis)) + low;
  }
  return x;
}

}  // namespace tercel::formats::writing
