// What the recurrent operators share: their weights, their state, and the layouts of their sequences.
#pragma once

#include <functional>

#include "formats/recurrence.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/hybrid.h"

namespace tercel::formats::tflite {

// The size of an input along one of its `rank` axes. It is refused unless that is fixed, and above 0.
int64_t fixed_size(Context& c, size_t index, int rank, int axis);

// These throw unless the input has the dimensions, and the element type if one is given.
ir::ValueId shaped_input(Context& c, size_t index, const ir::Dims& dims);
ir::ValueId typed_input(Context& c, size_t index, DType dtype, const ir::Dims& dims);

// Float weights, or those of a hybrid operator.
struct LayerWeights {
  ir::ValueId values = ir::kNoValue;  // float32 or int8
  ir::ValueId scales = ir::kNoValue;  // Only for int8.

  bool is_hybrid() const { return scales != ir::kNoValue; }
  ir::ValueId as_floats(ir::Builder& b) const;
};

LayerWeights read_weights(Context& c, size_t index, const ir::Dims& dims);

// Rows of floats that are multiplied by several weights. For hybrid ones, they are quantized once.
class Multiplicand {
 public:
  // `x` is a value of `scope`, and weights and biases are values of the graph around it.
  Multiplicand(ir::Nested& scope, ir::ValueId x, bool asymmetric) : scope_(scope), x_(x), asymmetric_(asymmetric) {}

  // x * weights^T + bias
  ir::ValueId times(const LayerWeights& weights, ir::ValueId bias = ir::kNoValue);

 private:
  ir::Nested& scope_;
  ir::ValueId x_;
  bool asymmetric_;
  DynamicallyQuantized quantized_ = {ir::kNoValue, ir::kNoValue};
};

// Unlike the fused activations of other operators, this may be TANH or SIGN_BIT.
ir::ValueId activate_cell(ir::Builder& b, schema::Activation activation, ir::ValueId x);

// The variable input `index` as [batch, size]. Its batch must be the one at x's axis before the last.
ir::ValueId read_state(Context& c, size_t index, DType dtype, int64_t size, ir::ValueId x);
void write_state(Context& c, size_t index, ir::ValueId state);

// One direction of a layer. The sequences are [steps, batch, features].
struct Sweep {
  ir::ValueId x;
  ir::ValueId auxiliary = ir::kNoValue;
  bool backwards = false;
};
// Updates the state, and returns the results as such a sequence.
using AddSweep = std::function<ir::ValueId(const Sweep& sweep)>;

// The three forms of a layer, all on input 0.
ir::ValueId add_single_step(Context& c, const AddSweep& add_sweep);
ir::ValueId add_one_direction(Context& c, bool time_major, const AddSweep& add_sweep);
struct Directions {
  bool time_major;
  bool merge_outputs;
  size_t auxiliary_input;
  bool has_auxiliary_weights;  // Without them, an auxiliary input is the backward direction's only one.
};
ir::ValueIds add_both_directions(Context& c, const Directions& directions, const AddSweep& add_sweep);

}  // namespace tercel::formats::tflite
