// Rows times packed weights: what convolutions and matrix products of every element type come down to.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/rows.h"
#include "runtime/steps/band.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {

// Each group of columns reads its own part of the rows, `group_stride` elements after the one before.
struct ProductShape {
  std::vector<kernels::Run> runs;
  int64_t columns = 1;
  int64_t groups = 1;
  int64_t group_stride = 0;
  int64_t result_stride = columns;  // Larger only in an arithmetic that allows gaps.
};

struct DepthBlock {
  Interval depth;
  std::vector<kernels::Run> runs;
};

// As equal as can be, in multiples of `granule`.
std::vector<DepthBlock> cut_into_blocks(std::span<const kernels::Run> runs, int64_t max_depth, int64_t granule = 1);

// A product of one shape in one arithmetic, with its epilogue. Its columns come in panels that threads can share.
class Product {
 public:
  struct Operands {
    kernels::Rows a;
    const std::byte* packed;
    std::byte* c;               // With a row for each of `a`.
    const std::byte* residual;  // Null, or laid out as c.
    std::byte* scratch;
    Upcoming* upcoming = nullptr;  // In a chain, which knows better than the product what comes next.
    int64_t rows_left = 0;         // So many after these are the same thread's to compute.
  };

  virtual ~Product() = default;

  virtual int64_t panels() const = 0;
  // Of one matrix.
  virtual int64_t packed_bytes() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  virtual double nanoseconds(int64_t rows) const = 0;
  // Tells its layout from all others of the same weights in the same order.
  virtual std::string layout_name() const = 0;

  virtual void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t panel,
                    std::byte* packed) const = 0;
  virtual void multiply(const Operands& operands, Interval panels) const = 0;
};

struct Arithmetic {
  Staging staging;
  std::function<std::shared_ptr<const Product>(const ProductShape&)> make_product;
  bool allows_gaps = false;

  // For the head's operands and this group's epilogue. Nothing if there is no kernel for them.
  static std::optional<Arithmetic> of(const Binding& binding, const plan::Group& group);
};

// Each of these is one case of Arithmetic::of.
std::optional<Arithmetic> float_arithmetic(const Binding& binding, const plan::Group& group);
std::optional<Arithmetic> integer_arithmetic(const Binding& binding, const plan::Group& group);
// Null unless there are very few columns.
std::shared_ptr<const Product> narrow_float_product(const Binding& binding, const ProductShape& shape,
                                                    const Activation& activation);
// From one that gives int32 sums of an input whose zero point is 0.
Arithmetic with_wide_sums(const Arithmetic& narrow);

struct ProductStep {
  std::string name;
  ConvShape shape;
  WeightOrder order;
  Slot temporary_result;  // By default, the result is the group's, with its residual.
  // Which image of the input and which matrix of weights an image of the result takes. By default, its own and the
  // first.
  std::function<std::pair<int64_t, int64_t>(int64_t image)> operands_of;
};

// Multiplies the windows of operand 0 by operand 1.
void emit_product(Binding& binding, const Arithmetic& arithmetic, const ProductStep& step);

}  // namespace tercel::runtime
