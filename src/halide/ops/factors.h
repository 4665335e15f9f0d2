// The operands of a convolution or a matrix product, in the types and the order in which they are multiplied.
#pragma once

#include <functional>
#include <optional>

#include "halide/translation.h"
#include "ir/ops/linear.h"

namespace tercel::halide {

// How a node's weights are seen as [matrices, filters, taps, depth].
struct Filters {
  Shape stored;                 // Four sizes.
  Shape order{0, 1, 2, 3};      // A permutation of them.
  Shape shape;                  // The permuted elements' own four sizes.
  int64_t groups = 1;           // Of filters that read the same inputs.
  int64_t pixels = 1;           // That meet each weight.
  int64_t sharing_filters = 1;  // So many filters add to one result, in a transposed convolution.
  bool is_depthwise = false;
};

// Chooses the narrowest arithmetic that is exact, and brings the operands into it.
class Factors {
 public:
  Factors(Stage& stage, const std::optional<ir::IntegerFactors>& integers, const Filters& filters);

  // The type in which the products are added.
  DType sums() const { return sums_; }
  // The number of products that one lane of an instruction adds.
  int64_t run() const { return run_; }

  // The first operand, converted as it is read.
  Python input();
  // The first operand seen as `shape`, within padding that makes it `padded`, and with its last two axes as one. It is
  // a copy unless it can be used as it is.
  Array rows(const Shape& shape, const Shape& before, const Shape& padded);
  // As algorithms/products.py describes them.
  Python weights();
  // The sums of a dense product of the rows and the weights. `Product` spells one out.
  using Product = std::function<Python(const Python& rows, const Python& weights, const Shape& result)>;
  Python multiply(const Array& rows, const Shape& result, const Product& product);
  // The node's result.
  Python add_bias(const Python& sums);

 private:
  void choose_integer_arithmetic();
  int64_t choose_panel() const;
  Python centred_input(Pipeline& pipeline, const Shape& shape);
  Array pack_during_run(const Shape& packed);

  Stage& stage_;
  const ir::IntegerFactors integers_;
  const Filters filters_;
  // Constant weights, permuted and less their zero points.
  Tensor constant_;
  DType input_type_ = DType::kFloat32;
  DType weight_type_ = DType::kFloat32;
  DType sums_ = DType::kFloat32;
  int64_t run_ = 1;
  // What stands for zero in the converted input. The bias makes up for it.
  int32_t input_zero_ = 0;
  // Added to every weight so that all fit a signed byte. A product with this alone is subtracted again.
  int64_t weight_offset_ = 0;
};

}  // namespace tercel::halide
