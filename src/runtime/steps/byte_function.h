#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "kernels/binary.h"
#include "kernels/byte_binary.h"

namespace tercel::runtime {

// A FixedBinary, a QuantizedBinary, a maximum or a minimum of 8-bit tensors, with the cheapest kernel that is exact.
class ByteFunction {
 public:
  // Nothing if no kernel suits. `count` is how many results a run computes: few are not worth a search.
  static std::optional<ByteFunction> of(const ir::Op& op, DType a, DType b, int64_t count);

  // `y` may be `a` or `b`.
  void operator()(const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) const {
    kernel_(constants_, a, b, y, count);
  }
  void operator()(const kernels::ElementwiseBlock& block) const;

  // For profiles.
  std::string name() const;
  bool is_linear() const { return formula_ == kernels::ByteFormula::kLinear; }
  // For each element, roughly.
  double nanoseconds() const { return is_linear() || formula_ == kernels::ByteFormula::kMaximum ? 0.05 : 0.25; }

 private:
  ByteFunction(kernels::ByteFormula formula, const kernels::ByteBinary& constants)
      : formula_(formula), kernel_(kernels::byte_binary_kernel(formula)), constants_(constants) {}

  // The linear formula with the same result for all 65536 pairs, if there is one near these slopes.
  std::optional<ByteFunction> linearized(std::array<double, 2> slopes) const;
  std::vector<uint8_t> all_results() const;

  kernels::ByteFormula formula_;
  kernels::ByteBinaryKernel kernel_;
  kernels::ByteBinary constants_;
};

}  // namespace tercel::runtime
