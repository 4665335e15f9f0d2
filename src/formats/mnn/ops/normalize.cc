// Normalisations, and the other layers that have a number for each channel.

#include <algorithm>

#include "formats/mnn/lowering.h"
#include "ir/ops/layer_norm.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using StoredFloats = flatbuffers::Vector<float>;

// A list of the table, or part `index` of what it keeps in the weight file. kNoValue if it is empty.
ValueId weights(Context& c, const StoredFloats* list, const flatbuffers::Vector<int64_t>* place = nullptr,
                size_t index = 0) {
  const Bytes bytes = is_external(place) ? c.constants.external(place, index) : c.reading.file.contents_of(list);
  const auto count = static_cast<int64_t>(bytes.data.size() / sizeof(float));
  return bytes.data.empty() ? kNoValue : c.b.constant(c.constants.stored({DType::kFloat32, {count}}, bytes));
}

int channel_axis(Context& c) {
  const int rank = c.b[c.input(0)].rank();
  require(rank >= 1, "a scalar has no channels");
  return has_channels_last(c.layout(0)) || rank == 1 ? rank - 1 : 1;
}

// A list with an entry for each channel of the first input, shaped to broadcast against that.
ValueId along_channels(Context& c, ValueId list) {
  const int axis = channel_axis(c);
  const Dims& dims = c.b[c.input(0)].dims();
  const int64_t count = list == kNoValue ? 0 : c.b[list].type.size();
  require(count > 0 && dims[axis].may_be(count), "expected a number for each of ", dims[axis], " channels, got ",
          count);
  Shape shape = Shape::filled(static_cast<int>(dims.size()) - axis, 1);
  shape[0] = count;
  return shape.rank() == 1 ? list : reshape(c.b, list, shape);
}

// Either list may be absent.
ValueId scale_channels(Context& c, ValueId x, ValueId factors, ValueId offsets) {
  if (factors != kNoValue) x = binary(c.b, kMul, x, along_channels(c, factors));
  return offsets != kNoValue ? binary(c.b, kAdd, x, along_channels(c, offsets)) : x;
}

ValueId scale(Context& c) {
  const auto& table = c.parameters<schema::Scale>();
  const ValueId factors = weights(c, table.scale(), table.external(), 0);
  require(factors != kNoValue, "it has no scale");
  return scale_channels(c, c.input(0), factors, weights(c, table.bias(), table.external(), 1));
}

ValueId prelu(Context& c) {
  const auto& table = c.parameters<schema::PRelu>();
  const auto& slopes = items(table.slope());
  if (slopes.size() == 1) return unary(c.b, UnaryKind::kLeakyRelu, c.input(0), slopes[0]);
  return c.b.add(Binary{kPRelu}, {c.input(0), along_channels(c, weights(c, table.slope()))});
}

// The second input has one channel.
ValueId spatial_product(Context& c) { return c.b.add(Binary{kMul}, {c.input_of_rank(0, 4), c.input_of_rank(1, 4)}); }

// With the mean and the variance as inputs 1 and 2, or else in the table.
ValueId batch_norm(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::BatchNorm>();
  const auto statistic = [&](size_t index, const StoredFloats* list) {
    return c.has_input(1) ? c.input(index) : along_channels(c, weights(c, list));
  };
  const ValueId mean = statistic(1, table.mean());
  const ValueId variance = binary_scalar(b, kAdd, statistic(2, table.variance()), table.epsilon());
  const ValueId factor = scale_channels(c, unary(b, UnaryKind::kRsqrt, variance), weights(c, table.slope()), kNoValue);
  const ValueId shift = unary(b, UnaryKind::kNeg, binary(b, kMul, mean, factor));
  const ValueId offset = scale_channels(c, shift, kNoValue, weights(c, table.bias()));
  return binary(b, kAdd, binary(b, kMul, c.input(0), factor), offset);
}

// Each sample of x is cut into `groups` runs, which are normalised alone.
ValueId normalize_groups(Builder& b, ValueId x, int64_t groups, LayerNorm norm, ValueIds parameters = {}) {
  require(groups >= 1, "expected a positive number of groups, got ", groups);
  const ValueId run = binary_scalar(b, kDiv, size_product(b, x, 1, b[x].rank()), static_cast<double>(groups));
  parameters.insert(parameters.begin(), reshape_to(b, x, {sizes_of(b, x, 0, 1), b.integers({groups}), run}));
  norm.axis = 2;
  const ValueId y = b.add(norm, parameters);
  return reshape_to(b, y, {b.add(ShapeOf{}, {x})});
}

// A second input [batch, channels] is added first. MNN never reads the table's axis.
ValueId group_norm(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::GroupNorm>();
  ValueId x = in_layout(b, c.operand(0), Layout::NCHW);
  require(b[x].rank() >= 2, "expected batch and channel axes, got ", b[x].type);
  const Dim channels = b[x].dims()[1];
  require(table.group() >= 1 && (!channels.is_number() || channels.number() % table.group() == 0), "can't divide ",
          channels, " channels into ", table.group(), " groups");
  if (c.has_input(1)) {
    const Shape pixels = identity_permutation(b[x].rank()).slice(2, b[x].rank());
    x = binary(b, kAdd, x, unsqueeze(b, flatten(b, c.input(1), 1), pixels));
  }
  ValueId y = normalize_groups(b, x, table.group(), {.epsilon = table.epsilon()});
  y = in_layout(b, {y, Layout::NCHW}, c.layout(0));
  const ValueId gamma = weights(c, table.gamma(), table.external(), 0);
  y = scale_channels(c, y, gamma, weights(c, table.beta(), table.external(), 1));
  return table.swish() != 0 ? unary(b, UnaryKind::kSilu, y) : y;
}

// The order of x's axes that puts the listed ones last. If the list ends with x's last axis, only its length counts.
Shape normalized_axes_last(const std::vector<int64_t>& listed, int rank) {
  require(std::ssize(listed) <= rank, "expected at most ", rank, " axes, got ", listed);
  Shape order = identity_permutation(rank);
  if (normalize_axis(listed.back(), rank) == rank - 1) return order;
  for (const int64_t axis : listed) {
    const auto found = std::ranges::find(order, normalize_axis(axis, rank));
    std::rotate(found, found + 1, order.end());
  }
  return order;
}

ValueIds layer_norm(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::LayerNorm>();
  LayerNorm norm{.epsilon = table.epsilon(), .centred = !table.use_rms_norm()};
  // MNN applies both or neither.
  ValueIds parameters{weights(c, table.gamma(), table.external(), 0), weights(c, table.beta(), table.external(), 1)};
  if (parameters[0] == kNoValue || parameters[1] == kNoValue) parameters.clear();
  const auto normalized = [&](ValueId x, int axis) {
    norm.axis = axis;
    parameters.insert(parameters.begin(), x);
    return b.add(norm, parameters);
  };

  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  // Fused transformers keep tokens as [count, channels, 1, 1], and may add their residual here.
  if (c.op.default_layout() == Layout::NC4HW4) {
    if (!c.has_input(1)) return {normalized(x, 1)};
    const ValueId sum = binary(b, kAdd, x, c.input(1));
    return {sum, normalized(sum, 1)};
  }
  if (c.has_input(1)) unsupported("a second input");
  if (table.group() > 1) {
    require(rank >= 2, "expected batch and channel axes, got ", b[x].type);
    // The parameters are for the elements of a group or, from PyTorch, for the channels.
    const int64_t count = parameters.empty() ? 0 : b[parameters[0]].type.size();
    const bool fill_a_group = b[size_product(b, x, 1, rank)].elements()[0].is(count * table.group());
    if (fill_a_group || !b[x].dims()[1].is(count)) return {normalize_groups(b, x, table.group(), norm, parameters)};
    return {scale_channels(c, normalize_groups(b, x, table.group(), norm), parameters[0], parameters[1])};
  }
  const std::vector<int64_t> axes = to_integers(table.axis());
  if (axes.empty()) unsupported("no axes");
  const Shape order = normalized_axes_last(axes, rank);
  const ValueId y = normalized(transpose(b, x, order), rank - static_cast<int>(axes.size()));
  return {transpose(b, y, inverse_permutation(order))};
}

// Over neighbouring channels, or over a square of pixels.
ValueId local_response_norm(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::LRN>();
  const int64_t size = table.local_size();
  require(size >= 1, "expected a positive size, got ", size);
  const int64_t before = size / 2;
  const int64_t after = size - 1 - before;
  const ValueId x = c.channels_last_input(0);
  if (table.region_type() == 0) {
    const Lrn lrn{before, after, table.bias(), table.alpha() / static_cast<float>(size), table.beta()};
    return c.from_channels_last(b.add(lrn, {x}));
  }
  const Pool average{.kind = Pool::Kind::kAverage,
                     .taps = {size, size},
                     .window = {.pads_before = {before, before}, .pads_after = {after, after}},
                     .count_padding = true};
  const ValueId energy = binary_scalar(b, kMul, b.add(average, {binary(b, kMul, x, x)}), table.alpha());
  const ValueId gain = binary_scalar(b, kPow, binary_scalar(b, kAdd, energy, table.bias()), -table.beta());
  return c.from_channels_last(binary(b, kMul, x, gain));
}

// To unit length, for each pixel or for each sample.
ValueId normalize(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::Normalize>();
  const ValueId x = c.input(0);
  const Shape channels{channel_axis(c)};
  const Shape axes = table.across_spatial() != 0 ? identity_permutation(b[x].rank()).slice(1, b[x].rank()) : channels;
  const ValueId squares = reduce(b, Reduce::Kind::kSum, binary(b, kMul, x, x), axes, true);
  const ValueId y = binary(b, kMul, x, unary(b, UnaryKind::kRsqrt, binary_scalar(b, kAdd, squares, table.epsilon())));
  const auto& factors = items(table.scale());
  if (factors.size() == 1) return binary_scalar(b, kMul, y, factors[0]);
  return binary(b, kMul, y, along_channels(c, weights(c, table.scale())));
}

ValueId softmax(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Softmax{.axis = normalize_axis(c.parameters<schema::Axis>().axis(), c.b[x].rank())}, {x});
}

using Type = schema::OpType;

constexpr Lowering kNormalizeLowerings[] = {
    {Type::Scale, scale},
    {Type::PReLU, prelu},
    {Type::SpatialProduct, spatial_product},
    {Type::BatchNorm, batch_norm},
    {Type::InstanceNorm, batch_norm},
    {Type::GroupNorm, group_norm},
    {Type::LayerNorm, layer_norm},
    {Type::LRN, local_response_norm},
    {Type::Normalize, normalize},
    {Type::Softmax, softmax},
};

}  // namespace

Lowerings normalize_lowerings() { return kNormalizeLowerings; }

}  // namespace tercel::formats::mnn
