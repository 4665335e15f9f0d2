// Poolings, resizing, normalisations and products of two tensors.
#include "formats/common/shapes.h"
#include "formats/mnn/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/layer_norm.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;

bool is_dilated(const Window& window) {
  return std::ranges::any_of(window.dilations, [](int64_t dilation) { return dilation > 1; });
}

// MNN counts only as much padding after an axis as there is before it.
bool pads_rightly(const Pool& op, const Plane& plane) {
  const bool counts = op.kind == Pool::Kind::kAverage && op.count_padding;
  if (counts && (op.window.ceil_mode || plane.is_same())) return false;
  for (int axis = 0; axis < 2; ++axis) {
    const WindowAxis a = plane.window.attributes(axis, plane.taps[axis]);
    if (std::max(a.pad_before, a.pad_after) >= a.taps || (counts && a.pad_after > a.pad_before)) return false;
  }
  return true;
}

Handles write_pool(NodeWriter& w, Site& site, const Pool& op) {
  const bool is_max = op.kind == Pool::Kind::kMax;
  if (!(is_max ? is_held_as_float(site[0].dtype()) : is_float(site[0].dtype())) || site[0].rank() > 4 ||
      is_dilated(op.window)) {
    return w.expand(site, with_channels_last(spell_pool));
  }
  const std::optional<Plane> plane = plane_of(site, op.window);
  if (!plane || !pads_rightly(op, *plane)) return w.expand(site, with_channels_last(without_padding));

  const Handle x = w.in_form(site, 0, Form::kPacked);
  const List<int32_t> pads = plane->is_same() ? List<int32_t>() : w.draft().integers(plane->pads());
  schema::PoolBuilder table(w.file());
  table.add_kernel_y(static_cast<int32_t>(plane->taps[0]));
  table.add_kernel_x(static_cast<int32_t>(plane->taps[1]));
  table.add_stride_y(static_cast<int32_t>(plane->window.strides[0]));
  table.add_stride_x(static_cast<int32_t>(plane->window.strides[1]));
  table.add_type(is_max ? schema::PoolType::MAXPOOL : schema::PoolType::AVEPOOL);
  table.add_padding(plane->is_same() ? schema::Padding::SAME : schema::Padding::CAFFE);
  table.add_ceil_mode(false);
  table.add_pads(pads);
  table.add_count(op.count_padding ? schema::PoolCount::INCLUDE_PADDING : schema::PoolCount::EXCLUDE_PADDING);
  return {w.add(OpType::Pooling, {x}, table.Finish(), Form::kPacked)};
}

// MNN's coordinates that pick the same samples. It always rounds down to the nearest, and multiplies by a step.
std::optional<schema::Coordinates> matching_coordinates(const Site& site, const Resize& op) {
  using enum Resize::Coordinates;
  using enum schema::Coordinates;
  for (const auto& [ours, theirs] : {std::pair{kAsymmetric, Asymmetric},
                                     {kAlignCorners, AlignCorners},
                                     {kHalfPixel, HalfPixels},
                                     {kHalfPixelOrZero, PytorchHalfPixels}}) {
    if (samples_alike(site, {op.axes, op.mode, ours, Resize::Rounding::kFloor, true})) return theirs;
  }
  return std::nullopt;
}

Handles write_resize(NodeWriter& w, Site& site, const Resize& op) {
  constexpr int32_t kNearest = 1;
  constexpr int32_t kLinear = 2;
  const bool is_linear = op.mode == Resize::Mode::kLinear;
  const bool has_kernel = is_linear ? is_float(site[0].dtype()) : is_held_as_float(site[0].dtype());
  const std::optional<schema::Coordinates> coordinates = has_kernel ? matching_coordinates(site, op) : std::nullopt;
  if (!coordinates) {
    return w.expand(site, [&](Builder& b, const Node& node) {
      Resize on_later_axes = op;
      for (int64_t& axis : on_later_axes.axes) ++axis;
      return spell_resize(b, {on_later_axes, node.inputs});
    });
  }

  Handles inputs{w.in_form(site, 0, Form::kPacked)};
  const Dims& dims = site.result().dims();
  const bool has_sizes = dims[2].is_number() && dims[3].is_number();
  const bool has_scales = !has_sizes && site.has(2);
  if (!has_sizes && !has_scales) inputs.push_back(w.derive_plain(site, resized_shape)[0]);
  std::array<float, 2> scales{1, 1};
  for (int i = 0; has_scales && i < op.axes.rank(); ++i) scales.at(op.axes[i] - 1) = to_vector<float>(site[2].known)[i];

  schema::InterpBuilder table(w.file());
  table.add_resize_type(is_linear ? kLinear : kNearest);
  table.add_coordinates(*coordinates);
  table.add_height_scale(scales[0]);
  table.add_width_scale(scales[1]);
  if (has_sizes) {
    table.add_output_height(static_cast<int32_t>(dims[2].number()));
    table.add_output_width(static_cast<int32_t>(dims[3].number()));
  }
  return {w.add(OpType::Interp, inputs, table.Finish(), Form::kPacked)};
}

Handles write_lrn(NodeWriter& w, const Site& site, const Lrn& op) {
  if (op.before != op.after) return {};
  const auto size = static_cast<int32_t>(op.before + op.after + 1);
  const DraftTable table = schema::CreateLRN(w.file(), 0, size, op.alpha * static_cast<float>(size), op.beta, op.bias);
  return {w.add(OpType::LRN, {w.in_form(site, 0, Form::kPacked)}, table, Form::kPacked)};
}

// MNN multiplies only matrices of floats.
Results as_sum_of_products(Builder& b, const Node& node) {
  const Term left(b, node.input(0));
  const Term right = left.with(node.op.as<MatMul>()->transpose_b ? node.input(1) : swap_last_axes(b, node.input(1)));
  const Term rows = left.unsqueeze({-2});
  return reduce(b, Reduce::Kind::kSum, rows * right.unsqueeze({-3}), Shape{-1}, false);
}

Handles write_matmul(NodeWriter& w, Site& site, const MatMul& op) {
  if (op.integers) return {};
  if (site.has(2)) return w.expand(site, without_bias);
  if (!is_float(site[0].dtype())) return w.expand(site, as_sum_of_products);
  const int filters = site[1].rank() - (op.transpose_b ? 2 : 1);
  return {w.add(OpType::MatMul, {w.weights(site, 0, site[0].rank() - 2), w.weights(site, 1, filters)},
                schema::CreateMatMul(w.file(), false, op.transpose_b))};
}

// MNN applies a scale and a shift only together.
Handles write_layer_norm(NodeWriter& w, const Site& site, const LayerNorm& op) {
  if ((site.has(1) && !site[1].constant) || (site.has(2) && !site[2].constant) || op.axis == site[0].rank()) return {};
  const auto parameters = [&](size_t index, float neutral) {
    if (!site.has(1) && !site.has(2)) return List<float>();
    return w.file().CreateVector(site.has(index) ? to_vector<float>(site.contents(index))
                                                 : std::vector(site[3 - index].type.size(), neutral));
  };
  Shape axes;
  for (int axis = op.axis; axis < site[0].rank(); ++axis) axes.push_back(axis - site[0].rank());
  const List<float> gamma = parameters(1, 1);
  const List<float> beta = parameters(2, 0);
  const DraftTable table =
      schema::CreateLayerNorm(w.file(), w.draft().integers(axes), op.epsilon, gamma, beta, 1, 0, !op.centred);
  return {w.add(OpType::LayerNorm, {w.plain(site, 0)}, table)};
}

Handles write_softmax(NodeWriter& w, const Site& site, const Softmax& op) {
  if (op.log) return {};
  const Handles logits = w.derive_plain(site, [&](Builder& b, const Node& node) {
    return op.beta == 1 ? node.input(0) : binary_scalar(b, BinaryKind::kMul, node.input(0), op.beta);
  });
  return {w.add(OpType::Softmax, logits, schema::CreateAxis(w.file(), op.axis))};
}

}  // namespace

Plane::Plane(const Window& given, const Shape& given_taps) : window{.padding = given.padding} {
  const int rank = given_taps.rank();
  for (int axis = rank - 2; axis < rank; ++axis) {
    const WindowAxis a = axis < 0 ? WindowAxis() : given.attributes(axis, given_taps[axis]);
    taps.push_back(a.taps);
    window.strides.push_back(a.stride);
    window.dilations.push_back(a.dilation);
    window.pads_before.push_back(a.pad_before);
    window.pads_after.push_back(a.pad_after);
  }
}

Shape Plane::pads() const {
  return {window.pads_before[0], window.pads_before[1], window.pads_after[0], window.pads_after[1]};
}

// MNN's "same" padding crops where a window is much shorter than its stride.
std::optional<Plane> plane_of(const Site& site, const Window& given) {
  const Shape taps = taps_of(site);
  if (const std::optional<Window> window = explicit_window(site)) return Plane(*window, taps);
  if (given.padding != Padding::kSameUpper) return std::nullopt;
  for (int axis = 0; axis < taps.rank(); ++axis) {
    const WindowAxis a = given.attributes(axis, taps[axis]);
    if (a.extent() + 1 < a.stride) return std::nullopt;
  }
  return Plane(given, taps);
}

Handles write_layer(NodeWriter& w, Site& site) {
  if (site.scaled() != nullptr) return {};
  if (const auto* const op = site.as<Pool>())
    return site.has_channels_first() ? write_pool(w, site, *op) : w.expand(site, with_channels_first);
  if (const auto* const op = site.as<Resize>(); op != nullptr && site.has_channels_first())
    return write_resize(w, site, *op);
  if (const auto* const op = site.as<Lrn>(); op != nullptr && site.has_channels_first()) return write_lrn(w, site, *op);
  if (const auto* const op = site.as<MatMul>()) return write_matmul(w, site, *op);
  if (const auto* const op = site.as<LayerNorm>()) return write_layer_norm(w, site, *op);
  if (const auto* const op = site.as<Softmax>()) return write_softmax(w, site, *op);
  return {};
}

}  // namespace tercel::formats::mnn
