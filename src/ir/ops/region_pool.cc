#include "ir/ops/region_pool.h"

#include <array>

#include "base/check.h"
#include "ir/ops/complaint.h"

namespace tercel::ir {
namespace {

// Bounds the work for one bin.
constexpr int64_t kMaxSamples = 1 << 10;

template <class T>
void pool_regions(const RegionPool& op, Call& call) {
  const Shape& shape = call.input(0).shape;
  const plain::Images images = {shape[0], shape[1], shape[2], shape[3]};
  plain::pool_regions(op, call.read<T>(0), images, call.read<T>(1), call.read<int64_t>(2), call.write<T>(),
                      call.temporary<uint8_t>(plain::region_scratch_bytes(op, images)), complain_of_input);
}

}  // namespace

std::string RegionPool::describe() const {
  constexpr std::array kKinds = {"mean_of_samples", "max_of_samples", "max_of_terms", "max_of_pixels"};
  return text("region_pool ", kKinds[static_cast<int>(kind)], " ", rows, "x", columns, " scale=", scale,
              " samples=", samples, half_pixel ? " half_pixel" : "");
}

TensorType RegionPool::infer(const Operands& in) const {
  in.expect_at_most(3);
  in.expect_same_dtype(0, 2);
  require(in[0].rank() == 4 && is_float(in[0].dtype()), "expected float images, got ", in[0].type);
  require(in[1].rank() == 2 && in[1].dims()[1].may_be(4), "expected boxes of four coordinates, got ", in[1].type);
  require(in[2].rank() == 1 && is_integer(in[2].dtype()) && in[2].dims()[0].may_be(in[1].dims()[0]),
          "expected an image index for each of ", in[1].dims()[0], " boxes, got ", in[2].type);
  require(rows >= 1 && columns >= 1, "can't pool to ", rows, " by ", columns, " bins");
  require(samples >= 0 && samples <= kMaxSamples, "can't take ", samples, " samples along a bin");
  return in[0].type.with_dims({better_known(in[1].dims()[0], in[2].dims()[0]), rows, columns, in[0].dims()[3]});
}

void RegionPool::evaluate(Call& call) const {
  if (call.output().dtype() == DType::kFloat64) return pool_regions<double>(*this, call);
  pool_regions<float>(*this, call);
}

}  // namespace tercel::ir
