#include "formats/tflite/encodings.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/check.h"
#include "base/limits.h"

namespace tercel::formats::tflite {
namespace {

// A few bytes can describe any amount of zeros. No dense tensor inside a flatbuffer is larger than this.

std::vector<int64_t> read_indices(schema::IndexVector type, const void* table) {
  const auto read = [](const auto* vector) {
    return std::vector<int64_t>(items(vector->values()).begin(), items(vector->values()).end());
  };
  switch (table != nullptr ? type : schema::IndexVector::NONE) {
    using enum schema::IndexVector;
    case Int32Vector: return read(static_cast<const schema::Int32Vector*>(table));
    case Uint16Vector: return read(static_cast<const schema::Uint16Vector*>(table));
    case Uint8Vector: return read(static_cast<const schema::Uint8Vector*>(table));
    default: invalid("a compressed dimension lacks its segments or indices");
  }
}

// The stored values are the leaves of a tree. It has a level for each axis of the tensor, which counts blocks if that
// axis has them, and then a level for each axis of a block.
class SparseTree {
 public:
  SparseTree(const Shape& shape, const schema::Sparsity& sparsity) {
    lay_out(shape, sparsity);
    for (uint32_t i = 0; i < levels_.size(); ++i) read_level(levels_[i], *sparsity.dim_metadata()->Get(i));
  }

  int64_t leaves() const { return leaves_; }

  // Calls `visit(leaf, offset in the dense tensor)`.
  template <class Visit>
  void for_each_leaf(Visit&& visit, size_t depth = 0, int64_t node = 0, int64_t offset = 0) const {
    if (depth == levels_.size()) return visit(node, offset);
    const Level& level = levels_[depth];
    const bool dense = level.segments.empty();
    const int64_t first = dense ? node * level.size : level.segments[node];
    const int64_t last = dense ? first + level.size : level.segments[node + 1];
    for (int64_t child = first; child < last; ++child) {
      for_each_leaf(visit, depth + 1, child, offset + (dense ? child - first : level.indices[child]) * level.stride);
    }
  }

 private:
  struct Level {
    int64_t size = 0;
    int64_t stride = 0;
    // Unless it is dense: the children of node i are [segments[i], segments[i + 1]), and each has an index.
    std::vector<int64_t> segments;
    std::vector<int64_t> indices;
  };

  void lay_out(const Shape& shape, const schema::Sparsity& sparsity) {
    const auto& order = items(sparsity.traversal_order());
    const auto& block_axes = items(sparsity.block_map());
    const auto& dimensions = items(sparsity.dim_metadata());
    const size_t rank = shape.size();
    require(block_axes.size() <= rank && order.size() == rank + block_axes.size() && dimensions.size() == order.size(),
            "its sparsity has ", order.size(), " axes in order, ", dimensions.size(), " dimensions and ",
            block_axes.size(), " block axes, which doesn't suit the shape ", shape);
    std::vector<int32_t> all(order.size());
    std::iota(all.begin(), all.end(), 0);
    require(std::is_permutation(all.begin(), all.end(), order.begin()), "its traversal order is not a permutation");

    std::vector<Level> axes(order.size());
    const Shape strides = strides_of(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) axes[axis] = {shape[axis], strides[axis]};
    for (uint32_t i = 0; i < order.size(); ++i) {
      if (order[i] < shape.rank()) continue;
      const int32_t axis = block_axes[order[i] - shape.rank()];
      const int64_t block = dimensions[i]->dense_size();
      check_axis(axis, shape.rank());
      require(block > 0 && axes[axis].size % block == 0, "blocks of ", block, " don't divide axis ", axis,
              " of the shape ", shape);
      axes[order[i]] = {block, axes[axis].stride};
      axes[axis] = {axes[axis].size / block, checked_mul(axes[axis].stride, block)};
    }
    for (const int32_t axis : order) levels_.push_back(axes[axis]);
  }

  void read_level(Level& level, const schema::SparseDimension& dimension) {
    if (dimension.format() == schema::DimensionFormat::DENSE) {
      require(dimension.dense_size() == level.size, "expected a dense dimension of ", level.size, ", got ",
              dimension.dense_size());
      leaves_ = checked_mul(leaves_, level.size);
      return;
    }
    require(dimension.format() == schema::DimensionFormat::SPARSE_CSR, "there is no dimension format number ",
            static_cast<int>(dimension.format()));
    level.segments = read_indices(dimension.array_segments_type(), dimension.array_segments());
    level.indices = read_indices(dimension.array_indices_type(), dimension.array_indices());
    require(std::ssize(level.segments) == leaves_ + 1, "expected ", leaves_ + 1, " segment bounds, got ",
            level.segments.size());
    leaves_ = std::ssize(level.indices);
    require(level.segments.front() == 0 && level.segments.back() == leaves_ && std::ranges::is_sorted(level.segments),
            "its segment bounds don't rise from 0 to ", leaves_);
    for (const int64_t index : level.indices) {
      require(index >= 0 && index < level.size, "the sparse index ", index, " is outside a dimension of ", level.size);
    }
  }

  std::vector<Level> levels_;
  int64_t leaves_ = 1;
};

}  // namespace

Tensor unpack_int4(const Shape& shape, std::span<const std::byte> packed) {
  const int64_t count = element_count(shape);
  require(std::ssize(packed) == (count + 1) / 2, count, " elements of INT4 need ", (count + 1) / 2,
          " bytes, but it has ", packed.size());
  Tensor tensor(DType::kInt8, shape);
  const std::span<int8_t> elements = tensor.mutable_values<int8_t>();
  for (int64_t i = 0; i < count; ++i) {
    const int nibble = std::to_integer<int>(packed[i / 2]) >> (i % 2 * 4) & 15;
    elements[i] = static_cast<int8_t>((nibble ^ 8) - 8);
  }
  return tensor;
}

Tensor densify(const ir::TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> values) {
  check_limit(Limit::kTensorBytes, type.byte_size(), "a sparse ", type, " is too large");
  const SparseTree tree(type.shape(), sparsity);
  const auto width = static_cast<int64_t>(size_of(type.dtype));
  require(std::ssize(values) == checked_mul(tree.leaves(), width), "its sparsity describes ", tree.leaves(),
          " values of ", type.dtype, ", but it has ", values.size(), " bytes");
  Tensor dense(type.dtype, type.shape());
  auto* elements = static_cast<std::byte*>(dense.mutable_data());
  if (tree.leaves() == 0) return dense;
  tree.for_each_leaf([&](int64_t leaf, int64_t offset) {
    std::copy_n(values.data() + leaf * width, width, elements + offset * width);
  });
  return dense;
}

}  // namespace tercel::formats::tflite
