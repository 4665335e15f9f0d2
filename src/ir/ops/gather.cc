#include "ir/ops/gather.h"

#include <cstring>

#include "base/check.h"
#include "ir/ops/indexing.h"

namespace tercel::ir {
namespace {

void check_indices(const Operands& in, int batch_dims) {
  in.expect_at_most(2);
  require(is_integer(in[1].dtype()), "expected integer indices, got ", in[1].dtype());
  bool batches_agree = batch_dims >= 0 && batch_dims <= std::min(in[0].rank(), in[1].rank());
  for (int axis = 0; batches_agree && axis < batch_dims; ++axis)
    batches_agree = in[0].dims()[axis].may_be(in[1].dims()[axis]);
  require(batches_agree, "the shapes ", in[0].dims(), " and ", in[1].dims(), " don't share ", batch_dims,
          " batch axes");
}

std::string batch_text(int batch_dims) { return batch_dims == 0 ? "" : text(" batch_dims=", batch_dims); }

}  // namespace

std::string Gather::describe() const { return text("gather axis=", axis, batch_text(batch_dims)); }

TensorType Gather::infer(const Operands& in) const {
  check_indices(in, batch_dims);
  check_axis(axis, in[0].rank());
  require(batch_dims <= axis, "axis ", axis, " is one of the ", batch_dims, " batch axes");
  Dims dims = in[0].dims();
  dims.insert(dims.erase(dims.begin() + axis), in[1].dims().begin() + batch_dims, in[1].dims().end());
  return in[0].type.with_dims(dims);
}

void Gather::evaluate(Call& call) const {
  const View& x = call.input(0);
  const auto indices = call.read<int64_t>(1);
  const auto [outer, size, inner] = split_at(x.shape, axis);
  const int64_t batches = element_count(x.shape.slice(0, batch_dims));
  const int64_t picks = std::ssize(indices) / batches;
  const size_t bytes = inner * x.element_size();
  std::byte* result = call.output().at(0);
  for (int64_t row = 0; row < outer; ++row) {
    for (const int64_t index : indices.subspan(row / (outer / batches) * picks, picks)) {
      std::memcpy(result, x.at(0) + (row * size + checked_index(index, size)) * bytes, bytes);
      result += bytes;
    }
  }
}

std::string GatherNd::describe() const { return "gather_nd" + batch_text(batch_dims); }

TensorType GatherNd::infer(const Operands& in) const {
  check_indices(in, batch_dims);
  Dims dims = in[1].dims();
  require(in[1].rank() > batch_dims, "the indices ", dims, " have only batch axes");
  if (!dims.back().is_number()) unsupported("indices whose last dimension is open");
  const int64_t consumed = batch_dims + dims.back().number();
  require(consumed <= in[0].rank(), "indices of shape ", dims, " are too deep for the shape ", in[0].dims());
  dims.pop_back();
  dims.insert(dims.end(), in[0].dims().begin() + consumed, in[0].dims().end());
  return in[0].type.with_dims(dims);
}

void GatherNd::evaluate(Call& call) const {
  const View& x = call.input(0);
  const Shape& index_shape = call.input(1).shape;
  const auto depth = static_cast<int>(index_shape.back());
  const int64_t picks = element_count(index_shape.slice(0, index_shape.rank() - 1));
  const int64_t picks_per_batch = picks / element_count(x.shape.slice(0, batch_dims));
  const int64_t inner = element_count(x.shape.slice(batch_dims + depth, x.rank()));
  const auto indices = call.read<int64_t>(1);
  for (int64_t pick = 0; pick < picks; ++pick) {
    int64_t row = pick / picks_per_batch;
    for (int i = 0; i < depth; ++i) {
      const int64_t size = x.shape[batch_dims + i];
      row = row * size + checked_index(indices[pick * depth + i], size);
    }
    std::memcpy(call.output().at(pick * inner), x.at(row * inner), inner * x.element_size());
  }
}

}  // namespace tercel::ir
