// Pooling over windows and boxes, and the other operators that take an image apart into windows.

#include <limits>

#include "formats/common/windows.h"
#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/image.h"
#include "ir/ops/region_pool.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using Mode = schema::Padding;

bool is_max(schema::PoolType type) {
  if (type != schema::PoolType::MAXPOOL && type != schema::PoolType::AVEPOOL) {
    unsupported("pooling of type ", static_cast<int>(type));
  }
  return type == schema::PoolType::MAXPOOL;
}

Pool::Kind kind_of(schema::PoolType type) { return is_max(type) ? Pool::Kind::kMax : Pool::Kind::kAverage; }

ValueId pool_globally(Context& c, schema::PoolType type) {
  const ValueId x = c.channels_last_input(0);
  const int rank = c.b[x].rank();
  if (rank < 3) return x;
  const Reduce::Kind kind = is_max(type) ? Reduce::Kind::kMax : Reduce::Kind::kMean;
  return c.from_channels_last(reduce(c.b, kind, x, identity_permutation(rank).slice(1, rank - 1), true));
}

// Turns ceil_mode into padding. MNN keeps a last window that starts beyond the image, and has one window where none
// fits.
Window with_plain_padding(const Pool& pool, const Dims& x) {
  Window window{.strides = pool.window.strides};
  for (int axis = 0; axis < pool.taps.rank(); ++axis) {
    const Dim& size = x[axis + 1];
    WindowAxis a = pool.window.attributes(axis, pool.taps[axis]);
    if (pool.window.padding != Padding::kExplicit) {
      if (!size.is_number() && a.stride > 1) unsupported("SAME padding that is counted, and an open size");
      a = pool.window.resolve(axis, size.is_number() ? size.number() : 1, a.taps);
    } else {
      if (pool.window.ceil_mode) a.pad_after += a.stride - 1;
      if (size.is_number()) {
        const int64_t last = std::max<int64_t>(size.number() + a.pad_before + a.pad_after - a.taps, 0) / a.stride;
        a.pad_after = std::max<int64_t>(a.source(last, a.taps) - size.number(), 0);
      }
    }
    window.pads_before.push_back(a.pad_before);
    window.pads_after.push_back(a.pad_after);
  }
  return window;
}

// A maximum repeats the edge. With `count_padding`, an average counts as much padding after an axis as there is before
// it, from `first_counted` on.
ValueId add_pool(Builder& b, Pool pool, ValueId x, int first_counted = 0) {
  const int rank = pool.taps.rank();
  pool.window.check(rank);
  if (pool.window.padding != Padding::kExplicit && !pool.count_padding) return b.add(pool, {x});
  pool.window = with_plain_padding(pool, b[x].dims());
  Shape& before = pool.window.pads_before;
  Shape& after = pool.window.pads_after;

  // What has to be written out, if the IR's own padding won't do.
  std::vector<int64_t> pads(2 * static_cast<size_t>(rank + 2), 0);
  bool is_plain = true;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_counted = pool.count_padding && axis >= first_counted;
    if (pool.kind == Pool::Kind::kMax) {
      is_plain &= std::max(before[axis], after[axis]) < pool.taps[axis];
    } else if (pool.count_padding) {
      is_plain &= is_counted ? after[axis] <= before[axis] : before[axis] + after[axis] == 0;
    }
    if (pool.kind != Pool::Kind::kMax && !is_counted) continue;
    pads[1 + axis] = before[axis];
    pads[rank + 3 + axis] = is_counted ? std::min(before[axis], after[axis]) : after[axis];
  }
  if (is_plain) return b.add(pool, {x});
  pool.count_padding = false;
  for (int axis = 0; axis < rank; ++axis) {
    before[axis] -= pads[1 + axis];
    after[axis] -= pads[rank + 3 + axis];
  }
  if (std::ranges::count(pads, 0) < std::ssize(pads)) {
    x = b.add(Pad{pool.kind == Pool::Kind::kMax ? Pad::Mode::kEdge : Pad::Mode::kConstant}, {x, b.integers(pads)});
  }
  return b.add(pool, {x});
}

// A list of pads may be for the height alone. Only without one is the padding counted by default.
Pool read_pool(const schema::Pool& table) {
  using enum schema::PoolCount;
  Pool pool{
      kind_of(table.type()), {table.kernel_y(), table.kernel_x()}, {.strides = {table.stride_y(), table.stride_x()}}};
  if (table.count() < DEFAULT || table.count() > EXCLUDE_PADDING) {
    unsupported("count type ", static_cast<int>(table.count()));
  }
  const bool counts_by_default = table.padding() == Mode::CAFFE && table.pads() == nullptr;
  pool.count_padding =
      !is_max(table.type()) && (table.count() == DEFAULT ? counts_by_default : table.count() == INCLUDE_PADDING);
  if (is_same(table.padding())) pool.window.padding = Padding::kSameUpper;
  if (table.padding() != Mode::CAFFE) return pool;

  Shape pads = to_shape(table.pads());
  if (pads.empty()) pads = {table.pad_y(), table.pad_x(), table.pad_y(), table.pad_x()};
  if (pads.rank() == 2) pads = {pads[0], 0, pads[1], 0};
  require(pads.rank() == 4, "expected two or four pads, got ", pads);
  pool.window.pads_before = pads.slice(0, 2);
  pool.window.pads_after = pads.slice(2, 4);
  pool.window.ceil_mode = table.ceil_mode();
  return pool;
}

// A second result has the place of each maximum in its plane.
ValueIds pooling(Context& c) {
  const auto& table = c.parameters<schema::Pool>();
  if (table.is_global()) return {pool_globally(c, table.type())};
  Pool pool = read_pool(table);
  const Term x(c.b, image_input(c));
  ValueIds results{image_result(c, add_pool(c.b, pool, x))};
  if (c.output_count() > 1 && pool.kind == Pool::Kind::kMax) {
    if (pool.window.padding == Padding::kExplicit) pool.window = with_plain_padding(pool, x.value().dims());
    const Term places =
        max_indices(pool, x.channels_first()).apply(BinaryKind::kMod, x.with(size_product(c.b, x, 1, 3)));
    results.push_back(image_result(c, places.to(DType::kInt32).channels_last()));
  }
  return results;
}

// An average counts the padding of the height and the width, but not that of the depth.
ValueId pooling_3d(Context& c) {
  const auto& table = c.parameters<schema::Pool3D>();
  if (table.is_global()) return pool_globally(c, table.type());
  c.input_of_rank(0, 5);
  Pool pool{kind_of(table.type()), to_shape(table.kernels()), {.strides = to_shape(table.strides())}};
  require(pool.taps.rank() == 3, "expected three sizes of a kernel, got ", pool.taps);
  if (is_same(table.padding())) pool.window.padding = Padding::kSameUpper;
  if (table.padding() == Mode::CAFFE) {
    const Shape pads = to_shape(table.pads());
    pool.window.pads_before = pool.window.pads_after = pads.slice(0, std::min(pads.rank(), 3));
    pool.count_padding = !is_max(table.type());
  }
  return c.from_channels_last(add_pool(c.b, pool, c.channels_last_input(0), 1));
}

// Each box has its image's index in front, unless a third input has those.
ValueId pool_regions(Context& c) {
  using enum RegionPool::Kind;
  const auto& table = c.parameters<schema::RoiParameters>();
  if (table.output_grad()) unsupported("a gradient for its result");
  RegionPool pool{{kMaxOfPixels, table.pooled_height(), table.pooled_width(), table.spatial_scale()}};
  if (c.op.type() == schema::OpType::ROIAlign) {
    pool.kind = is_max(table.pool_type()) ? kMaxOfSamples : kMeanOfSamples;
    pool.samples = std::max(table.sampling_ratio(), 0);
    pool.half_pixel = table.aligned();
  }
  const ValueId x = image_input(c);
  const Term rows(c.b, flatten(c.b, c.input(1), 1));
  if (c.has_input(2)) return image_result(c, c.b.add(pool, {x, rows, c.list_input(2)}));
  const ValueId images = rows.gather(c.b.scalar(DType::kInt64, 0), 1).to(DType::kInt64);
  return image_result(c, c.b.add(pool, {x, rows.slice(1, 1, 5), images}));
}

const schema::ConvShape& window_shape(const Context& c) {
  return Context::required(c.parameters<schema::Convolution2D>().common(), "shape");
}

// The greatest sum of a pixel and its tap's weight. The weights are [channels, taps...].
ValueId dilation(Context& c) {
  const schema::ConvShape& shape = window_shape(c);
  const Shape taps{shape.kernel_y(), shape.kernel_x()};
  const auto* const list = c.parameters<schema::Convolution2D>().weight();
  const Term weights(c.b, c.b.constant(c.constants.of(list, {shape.output_count(), taps[0], taps[1]})));
  const Term windows =
      image_to_windows({c.b, image_input(c)}, to_window(shape), taps, -std::numeric_limits<double>::infinity());
  const Term sums = windows + weights.transpose({1, 2, 0});
  return image_result(c, reduce(c.b, Reduce::Kind::kMax, sums, Shape{3, 4}, false));
}

// To [channels * taps, batch * windows].
ValueId image_to_columns(Context& c) {
  const schema::ConvShape& shape = window_shape(c);
  const Term windows =
      image_to_windows({c.b, image_input(c)}, to_window(shape), {shape.kernel_y(), shape.kernel_x()}, 0);
  return flatten(c.b, windows.transpose({5, 3, 4, 0, 1, 2}), 3);
}

Operand columns_to_image(Context& c) {
  const schema::ConvShape& shape = window_shape(c);
  if (shape.padding() == Mode::SAME) unsupported("SAME padding");
  const Term x(c.b, c.b[c.input(0)].rank() == 2 ? unsqueeze(c.b, c.input(0), Shape{0}) : c.input_of_rank(0, 3));
  const Term sizes = x.with(reshape(c.b, c.list_input(1), {2}));
  const Term block = x.with(c.b.integers({shape.kernel_y(), shape.kernel_x()}));
  return {formats::columns_to_image(x, to_window(shape), block, sizes), Layout::NCHW};
}

using Type = schema::OpType;

constexpr Lowering kPoolLowerings[] = {
    {Type::Col2Im, columns_to_image}, {Type::Dilation2D, dilation},  {Type::Im2Col, image_to_columns},
    {Type::Pooling, pooling},         {Type::Pooling3D, pooling_3d}, {Type::ROIAlign, pool_regions},
    {Type::ROIPooling, pool_regions},
};

}  // namespace

Lowerings pool_lowerings() { return kPoolLowerings; }

}  // namespace tercel::formats::mnn
