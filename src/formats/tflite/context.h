#pragma once

#include <string_view>
#include <vector>

#include "base/check.h"
#include "formats/tflite/tensors.h"
#include "ir/compose.h"

namespace tercel::formats::tflite {

// A fused activation, on floats or plain integers.
ir::ValueId activate(ir::Builder& b, schema::Activation activation, ir::ValueId x);

// One operator of the file, as its lowering sees it.
class Context {
 public:
  Context(const Scope& into, const schema::Operator& op, Tensors& tensors)
      : b(into.b), scope(into), file_(into.reading.file), op_(op), tensors_(tensors) {}

  ir::Builder& b;
  const Scope scope;

  const schema::Operator& op() const { return op_; }

  size_t input_count() const { return items(op_.inputs()).size(); }
  size_t output_count() const { return items(op_.outputs()).size(); }

  bool has_input(size_t index) const { return index < input_count() && op_.inputs()->Get(index) != kAbsent; }
  // Throws if it is absent.
  ir::ValueId input(size_t index);
  ir::ValueId stored_input(size_t index) { return tensors_.value(input_index(index)); }
  ir::ValueId optional_input(size_t index) { return has_input(index) ? input(index) : ir::kNoValue; }
  ir::ValueIds inputs();
  // Throws unless the input has `rank` axes.
  ir::ValueId input_of_rank(size_t index, int rank);
  // A list of sizes or positions, as int64.
  ir::ValueId list_input(size_t index);

  // Sets the value that a variable input has from here on, and in the next run. Throws if it is not a variable.
  void update_variable(size_t index, ir::ValueId value);
  bool is_state(size_t index) const { return has_input(index) && tensors_.is_state(input_index(index)); }
  // An int64 scalar that counts how often this operator has run since the state was reset.
  ir::ValueId run_counter();

  // The contents of an input that decides the result's rank or the order of its axes. The operator is refused unless
  // they are known before a run; `what` names them for that.
  std::vector<int64_t> known_integers(size_t index, std::string_view what);
  // The same for a single axis, counted from the front.
  int known_axis(size_t index, int rank);

  // x, once the condition is certain to hold: it is checked now if it is known, and else in each run.
  ir::ValueId expect(ir::ValueId x, ir::ValueId condition, std::string complaint);
  // The IR counts a negative index from the end and crops by a negative margin. In TFLite, both are errors.
  ir::ValueId non_negative(ir::ValueId x, std::string_view what);

  // What the file says of them.
  const schema::Tensor& input_tensor(size_t index) const { return tensors_[input_index(index)]; }
  const schema::Tensor& output_tensor(size_t index) const { return tensors_[output_index(index)]; }
  ir::TensorType declared_output_type(size_t index) const { return tensors_.declared_type(output_index(index)); }
  DType output_dtype() const;

  // Whether it has scales and at most 16 bits. An absent input is not.
  bool is_quantized(size_t index) const {
    return !on_reals() && has_input(index) && tflite::is_quantized(input_tensor(index));
  }
  // Among the inputs and the outputs.
  bool has_quantized_tensors() const;
  // From here on, the operator is shown quantized tensors as the floats that they stand for. Biases are among them
  // if `with_biases`.
  void show_reals(bool with_biases) { widest_real_ = with_biases ? sizeof(int64_t) : sizeof(int16_t); }
  bool on_reals() const { return widest_real_ > 0; }
  // Throws if that of an input or output is impossible.
  void check_quantization() const;
  // Both throw unless the tensor has one scale and zero point.
  Affine input_affine(size_t index) const { return tensors_.affine(input_index(index)); }
  Affine output_affine(size_t index = 0) const;
  // For weights, which may have a scale for each channel.
  Quantization input_quantization(size_t index) const { return tensors_.quantization(input_index(index)); }
  Quantization output_quantization(size_t index = 0) const { return tensors_.quantization(output_index(index)); }
  size_t intermediate_count() const { return items(op_.intermediates()).size(); }
  // Empty if the intermediate is absent or has none.
  Quantization intermediate_quantization(size_t index) const;
  // The integers of the first output that a fused activation leaves possible.
  IntegerRange activation_range(schema::Activation activation) const {
    return tflite::activation_range(activation, output_dtype(), output_affine());
  }

  // As in TFLite, a table that is absent or of another type stands for the defaults.
  template <class Options>
  const Options& options() const {
    const bool present = op_.options_type() == schema::OptionsTraits<Options>::enum_value && op_.options() != nullptr;
    return present ? *static_cast<const Options*>(op_.options()) : empty_table<Options>();
  }
  Bytes custom_options() const { return file_.custom_options_of(op_); }

  ir::ValueId activate(schema::Activation activation, ir::ValueId x) { return tflite::activate(b, activation, x); }
  // With the fused activation of an options table.
  template <class Options>
  ir::ValueId activate(const Options& table, ir::ValueId x) {
    return activate(table.fused_activation_function(), x);
  }

 private:
  // The tensor's place in the subgraph. Throws if the input is absent.
  int32_t input_index(size_t index) const;
  int32_t output_index(size_t index) const;

  const File& file_;
  const schema::Operator& op_;
  Tensors& tensors_;
  size_t widest_real_ = 0;  // In bytes.
};

}  // namespace tercel::formats::tflite
