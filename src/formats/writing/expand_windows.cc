#include "base/dtype.h"
#include "formats/common/windows.h"
#include "formats/writing/expansions.h"
#include "formats/writing/weights.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using enum BinaryKind;

const Window& window_of(const Op& op) {
  const Op& core = core_of(op);
  return core.is<Conv>()   ? core.as<Conv>()->window
         : core.is<Pool>() ? core.as<Pool>()->window
                           : core.as<ConvTranspose>()->window;
}

// The operator with `change` applied to its Conv, ConvTranspose or Pool.
template <class Change>
Op changed(const Op& op, const Change& change) {
  const auto apply = [&](auto core) {
    change(core);
    return with_core(op, core);
  };
  const Op& core = core_of(op);
  return core.is<Conv>()   ? apply(*core.as<Conv>())
         : core.is<Pool>() ? apply(*core.as<Pool>())
                           : apply(*core.as<ConvTranspose>());
}

Shape fixed_taps(const Dims& dims) {
  if (!all_numbers(dims)) unsupported("weights of an open size");
  return to_shape(dims);
}

Shape taps_of(const Builder& b, const Node& node) {
  const auto* const pool = core_of(node.op).as<Pool>();
  return pool != nullptr ? pool->taps : spatial(fixed_taps(b[node.input(1)].dims()));
}

// What the last window needs after the axis.
int64_t overhang(const WindowAxis& a) { return std::max<int64_t>(a.source(a.output - 1, a.taps - 1) + 1 - a.input, 0); }

std::optional<Window> explicit_form(const Window& window, const Dims& sizes, const Shape& taps) {
  Window result;
  for (int axis = 0; axis < taps.rank(); ++axis) {
    WindowAxis a = window.attributes(axis, taps[axis]);
    const bool follows_size = window.padding != Padding::kExplicit || window.ceil_mode;
    if (follows_size && !sizes[axis].is_number() && a.stride > 1) return std::nullopt;
    if (follows_size && (sizes[axis].is_number() || window.padding != Padding::kExplicit)) {
      a = window.resolve(axis, sizes[axis].is_number() ? sizes[axis].number() : 1, a.taps);
      a.pad_after = overhang(a);
    }
    result.strides.push_back(a.stride);
    result.dilations.push_back(a.dilation);
    result.pads_before.push_back(a.pad_before);
    result.pads_after.push_back(a.pad_after);
  }
  return result;
}

// Lists for Pad, with an entry for each spatial axis.
struct Margins {
  ValueIds before;
  ValueIds after;

  ValueId list(Builder& b) const {
    ValueIds parts;
    for (const ValueIds* side : {&before, &after}) {
      parts.push_back(count_of(b, 0));
      parts.insert(parts.end(), side->begin(), side->end());
      parts.push_back(count_of(b, 0));
    }
    return concat(b, parts);
  }
};

Margins margins_of(const Window& window, Term x, const Shape& taps) {
  Builder& b = x.builder();
  const Dims& dims = x.value().dims();
  if (const std::optional<Window> fixed = explicit_form(window, {dims.begin() + 1, dims.end() - 1}, taps)) {
    return {{b.integers(fixed->pads_before)}, {b.integers(fixed->pads_after)}};
  }
  Margins margins;
  for (int axis = 0; axis < taps.rank(); ++axis) {
    const WindowAxis a = window.attributes(axis, taps[axis]);
    const Term size = x.size(1 + axis);
    const auto number = [&](int64_t value) { return count_of(b, value); };
    const bool is_same = window.padding != Padding::kExplicit;
    Term last = (size + number(is_same ? -1 : a.pad_before - 1)) / number(a.stride);
    if (!is_same)
      last =
          last.apply(kMin, (size + number(a.pad_before + a.pad_after - a.extent() + a.stride - 1)) / number(a.stride));
    const Term total = (last * number(a.stride) + number(a.extent()) - size).apply(kMax, 0.0);
    const Term before =
        is_same ? (total + number(window.padding == Padding::kSameLower ? 1 : 0)) / number(2) : number(a.pad_before);
    margins.before.push_back(before);
    margins.after.push_back((total - before).apply(kMax, 0.0));
  }
  return margins;
}

ValueId pad_with(Term x, const Margins& margins, double fill) {
  Builder& b = x.builder();
  return b.add(Pad{}, {x, margins.list(b), fill == 0 ? kNoValue : x.constant(fill)});
}

// The integer that stands for 0 in the image.
double zero_of(const Op& op) { return scaled_in(op) != nullptr ? scaled_in(op)->affine(0).zero : 0; }

// x with `step` - 1 zeros after each element along the axis.
Term spread(Term x, int axis, int64_t step, double zero) {
  if (step == 1) return x;
  Builder& b = x.builder();
  const Term outer = x.with(size_product(b, x, 0, axis + 1));
  const Term rows = x.reshape({outer, count_of(b, 1), size_product(b, x, axis + 1, x.rank())});
  const Term padded = x.with(b.add(Pad{}, {rows, b.integers({0, 0, 0, 0, step - 1, 0}), x.constant(zero)}));
  return padded.reshape({x.sizes(0, axis), x.size(axis) * count_of(b, step), x.sizes(axis + 1, x.rank())});
}

}  // namespace

Shape taps_of(const Site& site) {
  return site.as<Pool>() != nullptr ? site.as<Pool>()->taps : fixed_taps(site.spatial_dims(1));
}

std::optional<Window> explicit_window(const Site& site) {
  return explicit_form(window_of(site.node.op), site.spatial_dims(0), taps_of(site));
}

bool is_valid_padding(const Site& site) {
  const std::optional<Window> window = explicit_window(site);
  const auto is_none = [](const Shape& pads) { return std::ranges::count(pads, 0) == pads.rank(); };
  return window && is_none(window->pads_before) && is_none(window->pads_after);
}

bool is_same_padding(const Site& site) {
  const Window& given = window_of(site.node.op);
  if (given.padding == Padding::kSameUpper) return true;
  const Shape taps = taps_of(site);
  const Dims sizes = site.spatial_dims(0);
  const std::optional<Window> own = explicit_window(site);
  const std::optional<Window> same = explicit_form({given.strides, given.dilations, Padding::kSameUpper}, sizes, taps);
  if (!own || !same || own->pads_before != same->pads_before) return false;
  // Padding that no window reaches makes no difference.
  for (int axis = 0; axis < taps.rank(); ++axis) {
    const bool agree =
        sizes[axis].is_number()
            ? own->output_size(axis, sizes[axis], taps[axis]).is(same->output_size(axis, sizes[axis], taps[axis]))
            : own->pads_after[axis] == same->pads_after[axis];
    if (!agree) return false;
  }
  return true;
}

std::optional<ConvTranspose> explicit_transpose(const Site& site) {
  const ConvTranspose& op = *site.as<ConvTranspose>();
  const Shape taps = taps_of(site);
  const Dims from = site.spatial_dims(0);
  const Dims wanted = site.has(3) ? site[3].elements() : Dims();
  ConvTranspose result{.groups = op.groups};
  for (int axis = 0; axis < taps.rank(); ++axis) {
    WindowAxis a = op.window.attributes(axis, taps[axis]);
    const int64_t added = op.output_padding.empty() ? 0 : op.output_padding[axis];
    // How much longer the full extent is than the result.
    int64_t excess =
        op.window.padding != Padding::kExplicit ? a.extent() + added - a.stride : a.pad_before + a.pad_after;
    if (site.has(3)) {
      if (!from[axis].is_number() || !wanted[axis].is_number()) return std::nullopt;
      excess = (from[axis].number() - 1) * a.stride + a.extent() + added - wanted[axis].number();
    }
    if (op.window.padding != Padding::kExplicit)
      a.pad_before = (std::max<int64_t>(excess, 0) + (op.window.padding == Padding::kSameLower ? 1 : 0)) / 2;
    const int64_t after = excess - a.pad_before - added;
    if (-after >= a.stride) return std::nullopt;
    result.window.strides.push_back(a.stride);
    result.window.dilations.push_back(a.dilation);
    result.window.pads_before.push_back(a.pad_before);
    result.window.pads_after.push_back(std::max<int64_t>(after, 0));
    result.output_padding.push_back(std::max<int64_t>(-after, 0));
  }
  return result;
}

Results without_padding(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const Window& window = window_of(node.op);
  const Shape taps = taps_of(b, node);
  const Margins margins = margins_of(window, x, taps);
  const Op unpadded = changed(node.op, [](auto& core) { core.window = {core.window.strides, core.window.dilations}; });
  const auto* const pool = core_of(node.op).as<Pool>();
  const bool is_max = pool != nullptr && pool->kind == Pool::Kind::kMax;
  const bool counts_all = pool == nullptr || is_max || (pool->count_padding && !window.ceil_mode);
  if (!counts_all && node.op.is<Scaled>()) return spell_scaled(b, node);
  if (!counts_all && !is_float(x.dtype())) return spell_pool(b, node);

  ValueIds operands = node.inputs;
  operands[0] = pad_with(x, margins, is_max ? std::numeric_limits<float>::lowest() : zero_of(node.op));
  const Term y(b, b.add(unpadded, operands));
  if (counts_all) return y;

  // The same average of what counts gives the share that it has of each window.
  const Term one = count_of(b, 1);
  Term counted = x.constant(1).broadcast({one, x.sizes(1, x.rank() - 1), one});
  Margins rest = margins;
  if (pool->count_padding) {
    Window declared = window;
    declared.ceil_mode = false;
    const Margins inner = margins_of(declared, x, taps);
    counted = x.with(pad_with(counted, inner, 1));
    rest = {{b.integers(Shape::filled(taps.rank(), 0))},
            {x.with(concat(b, margins.after)) - x.with(concat(b, inner.after))}};
  }
  return y /
         x.with(b.add(unpadded, {pad_with(counted, rest, 0)})).apply(kMax, double{std::numeric_limits<float>::min()});
}

Results on_two_axes(Builder& b, const Node& node) {
  const auto prefix = [](Shape& list, int64_t first) {
    if (!list.empty()) list = {first, list[0]};
  };
  const Op op = changed(node.op, [&](auto& core) {
    prefix(core.window.strides, 1);
    prefix(core.window.dilations, 1);
    prefix(core.window.pads_before, 0);
    prefix(core.window.pads_after, 0);
    if constexpr (requires { core.taps; }) prefix(core.taps, 1);
    if constexpr (requires { core.output_padding; }) prefix(core.output_padding, 0);
  });
  ValueIds operands = node.inputs;
  for (size_t i = 0; i < std::min<size_t>(operands.size(), 2); ++i) operands[i] = unsqueeze(b, operands[i], Shape{1});
  if (node.input(3) != kNoValue) operands[3] = concat(b, {count_of(b, 1), cast(b, operands[3], DType::kInt64)});
  return squeeze(b, b.add(op, operands), Shape{1});
}

Results without_groups(Builder& b, const Node& node) {
  if (node.op.is<Scaled>()) return spell_scaled(b, node);
  Conv conv = *node.op.as<Conv>();
  const int64_t groups = std::exchange(conv.groups, 1);
  const Shape weights = fixed_taps(b[node.input(1)].dims());
  ValueIds parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto part = [&](size_t index, int axis, int64_t size) {
      return node.input(index) == kNoValue ? kNoValue
                                           : slice(b, node.input(index), axis, group * size, (group + 1) * size);
    };
    parts.push_back(b.add(conv, {part(0, weights.rank() - 1, weights.back()), part(1, 0, weights[0] / groups),
                                 part(2, 0, weights[0] / groups)}));
  }
  return concat(b, parts, weights.rank() - 1);
}

Results spell_conv_transpose(Builder& b, const Node& node) {
  const ConvTranspose& op = *core_of(node.op).as<ConvTranspose>();
  const Shape taps = taps_of(b, node);
  const Term x(b, node.input(0));
  const auto number = [&](int64_t value) { return count_of(b, value); };
  Term image = x;
  Margins margins;
  ValueId mirrored = node.input(1);
  for (int axis = 0; axis < taps.rank(); ++axis) {
    const WindowAxis a = op.window.attributes(axis, taps[axis]);
    const Term spread_size = x.size(1 + axis) * number(a.stride);
    const Term full =
        spread_size + number(a.extent() - a.stride + (op.output_padding.empty() ? 0 : op.output_padding[axis]));
    const bool is_same = op.window.padding != Padding::kExplicit;
    const Term size = node.input(3) != kNoValue ? x.with(node.input(3)).to(DType::kInt64).at(axis)
                      : is_same                 ? spread_size
                                                : full - number(a.pad_before + a.pad_after);
    const Term cropped =
        is_same
            ? ((full - size).apply(kMax, 0.0) + number(op.window.padding == Padding::kSameLower ? 1 : 0)) / number(2)
            : number(a.pad_before);
    image = spread(image, 1 + axis, a.stride, zero_of(node.op));
    margins.before.push_back(number(a.extent() - 1) - cropped);
    margins.after.push_back(size + cropped - spread_size);
    mirrored = b.add(Slice{}, {mirrored, number(-1), number(-1 - a.taps), number(1 + axis), number(-1)});
  }
  return b.add(with_core(node.op, Conv{{.dilations = op.window.dilations}, op.groups}),
               {pad_with(image, margins, zero_of(node.op)), mirrored, node.input(2)});
}

Results spell_pool(Builder& b, const Node& node) {
  const Pool& pool = *node.op.as<Pool>();
  const Term x(b, node.input(0));
  if (!is_float(x.dtype())) {
    const ValueId y = b.add(pool, {x.to(DType::kFloat32)});
    return b.add(Quantize{x.dtype(), Ties::kAway}, {y, b.scalar(DType::kFloat32, 1), x.constant(0)});
  }
  const Window& window = pool.window;
  const auto pads = [](const Shape& list) { return std::ranges::count(list, 0) < list.rank(); };
  if (window.padding != Padding::kExplicit || window.ceil_mode || pads(window.pads_before) || pads(window.pads_after))
    return without_padding(b, node);

  // One axis after the other, as a combination of strided slices.
  const bool is_max = pool.kind == Pool::Kind::kMax;
  Term y = x;
  for (int axis = 0; axis < pool.taps.rank(); ++axis) {
    constexpr int64_t kMostTaps = 256;
    const WindowAxis a = window.attributes(axis, pool.taps[axis]);
    if (a.taps > kMostTaps) unsupported("it has no such pooling of ", a.taps, " taps");
    const auto tap = [&, from = y](int64_t t) {
      const int64_t unread = a.extent() - 1 - t * a.dilation;
      return x.with(b.add(Slice{}, {from, count_of(b, t * a.dilation), count_of(b, unread > 0 ? -unread : kMaxElements),
                                    count_of(b, 1 + axis), count_of(b, a.stride)}));
    };
    y = tap(0);
    for (int64_t t = 1; t < a.taps; ++t) y = y.apply(is_max ? kMax : kAdd, tap(t));
  }
  return is_max ? y : y / static_cast<double>(element_count(pool.taps));
}

bool has_symmetric_weights(const Site& site) {
  const std::vector<int32_t>& zeros = site.scaled()->operands[1].zero_points;
  return site[1].dtype() == DType::kInt8 && std::ranges::count(zeros, 0) == std::ssize(zeros);
}

Results with_symmetric_weights(Builder& b, const Node& node) {
  constexpr float kMostSteps = 0x1p30F;
  Scaled scaled = *scaled_in(node.op);
  const Quantization old = scaled.operands[1];
  const Tensor weights = b[node.input(1)].constant->load();
  const int64_t filters = weights.shape()[0];
  const auto of_filter = [](const auto& list, int64_t filter) { return list[filter % std::ssize(list)]; };
  std::vector<float> steps = to_vector<float>(weights);
  const int64_t run = std::ssize(steps) / filters;
  std::vector<float> bias =
      node.input(2) != kNoValue ? to_vector<float>(b[node.input(2)].constant->load()) : std::vector<float>(filters);

  Quantization& scales = scaled.operands[1] = {{}, std::vector<int32_t>(filters)};
  for (int64_t filter = 0; filter < filters; ++filter) {
    const std::span own(steps.begin() + filter * run, run);
    float widest = 127;
    for (float& step : own)
      widest = std::max(widest, std::abs(step -= static_cast<float>(of_filter(old.zero_points, filter))));
    const float coarser = std::max(widest / 127, std::abs(bias[filter]) / kMostSteps);
    for (float& step : own) step = std::round(step / coarser);
    bias[filter] = std::round(bias[filter] / coarser);
    scales.scales.push_back(of_filter(old.scales, filter) * coarser);
  }
  ValueIds operands = node.inputs;
  operands[1] = b.constant(tensor_from(DType::kInt8, weights.shape(), steps));
  if (node.input(2) != kNoValue) {
    operands[2] = b.constant(tensor_from(DType::kInt32, {filters}, bias));
    scaled.operands[2] = scales;
    for (float& unit : scaled.operands[2].scales) unit *= scaled.affine(0).scale;
  }
  return b.add(node.op.is<ChannelsFirst>() ? Op(ChannelsFirst{{}, scaled}) : Op(scaled), operands);
}

}  // namespace tercel::formats::writing
