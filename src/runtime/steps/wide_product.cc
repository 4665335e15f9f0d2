// Sums in int64, which 16-bit inputs need. The depth is cut into blocks whose sums are certain to fit in int32.
#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {
namespace {

class WideProduct final : public Product {
 public:
  WideProduct(const ProductShape& shape, const Arithmetic& narrow)
      : columns_(shape.columns), packed_bytes_(round_up(8 * columns_, kCacheLine)) {
    for (DepthBlock& block : cut_into_blocks(shape.runs, kMaxDepth, narrow.staging.granule)) {
      parts_.push_back({narrow.make_product({std::move(block.runs), shape.columns, shape.groups, shape.group_stride}),
                        block.depth.begin, packed_bytes_});
      packed_bytes_ += parts_.back().product->packed_bytes();
    }
  }

  int64_t panels() const override { return 1; }
  int64_t packed_bytes() const override { return packed_bytes_; }
  int64_t scratch_bytes() const override { return 4 * kRows * columns_; }
  double nanoseconds(int64_t rows) const override {
    return static_cast<double>(parts_.size()) * parts_[0].product->nanoseconds(rows);
  }

  std::string layout_name() const override {
    std::string name = "wide";
    for (const Part& part : parts_) name += " " + part.product->layout_name();
    return name;
  }

  // The biases come first.
  void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t /*panel*/,
            std::byte* packed) const override {
    std::memset(packed, 0, parts_[0].offset);
    if (bias != nullptr) std::memcpy(packed, bias, 8 * columns_);
    for (const Part& part : parts_) {
      const std::byte* const first = weights + part.first_depth * order.depth_stride;
      for (int64_t panel = 0; panel < part.product->panels(); ++panel)
        part.product->pack(order, first, nullptr, panel, packed + part.offset);
    }
  }

  void multiply(const Operands& operands, Interval /*panels*/) const override {
    const auto* const narrow_sums = reinterpret_cast<const int32_t*>(operands.scratch);
    kernels::Rows a = operands.a;
    for (; a.first < operands.a.count; a.first += kRows) {
      a.count = std::min(kRows, operands.a.count - a.first);
      uint64_t* const sums = reinterpret_cast<uint64_t*>(operands.c) + a.first * columns_;
      for (int64_t row = 0; row < a.count; ++row) std::memcpy(sums + row * columns_, operands.packed, 8 * columns_);
      for (const Part& part : parts_) {
        part.product->multiply({a, operands.packed + part.offset, operands.scratch}, {0, part.product->panels()});
        for (int64_t i = 0, end = a.count * columns_; i < end; ++i) sums[i] += narrow_sums[i];
      }
    }
  }

 private:
  static constexpr int64_t kMaxDepth = 256;  // 256 * 2^15 * 255 < 2^31
  static constexpr int64_t kRows = 24;

  struct Part {
    std::shared_ptr<const Product> product;
    int64_t first_depth;
    int64_t offset;  // Of its packed weights.
  };

  int64_t columns_;
  int64_t packed_bytes_;
  std::vector<Part> parts_;
};

}  // namespace

Arithmetic with_wide_sums(const Arithmetic& narrow) {
  return {narrow.staging, [=](const ProductShape& shape) { return std::make_shared<WideProduct>(shape, narrow); }};
}

}  // namespace tercel::runtime
