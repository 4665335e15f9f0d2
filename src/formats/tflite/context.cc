#include "formats/tflite/context.h"

#include <algorithm>
#include <limits>

#include "formats/common/shapes.h"

#include "formats/common/reals.h"

namespace tercel::formats::tflite {

int32_t Context::input_index(size_t index) const {
  require(has_input(index), "input ", index, " is missing");
  return op_.inputs()->Get(index);
}

int32_t Context::output_index(size_t index) const {
  require(index < output_count(), "output ", index, " is missing");
  return op_.outputs()->Get(index);
}

ir::ValueId Context::input(size_t index) {
  const ir::ValueId x = stored_input(index);
  if (size_of(b[x].dtype()) > widest_real_) return x;
  const Quantization meaning = input_quantization(index);
  return meaning.scales.empty() ? x : to_reals(b, x, meaning);
}

void Context::update_variable(size_t index, ir::ValueId value) {
  const DType dtype = to_dtype(input_tensor(index).type());
  if (on_reals() && b[value].dtype() != dtype) value = to_integers(b, value, dtype, input_quantization(index));
  tensors_.update_variable(input_index(index), value);
}

DType Context::output_dtype() const {
  return on_reals() && tflite::is_quantized(output_tensor(0)) ? DType::kFloat32 : to_dtype(output_tensor(0).type());
}

ir::ValueIds Context::inputs() {
  require(input_count() > 0, "it has no inputs");
  ir::ValueIds values;
  for (size_t i = 0; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

ir::ValueId Context::input_of_rank(size_t index, int rank) {
  const ir::ValueId x = input(index);
  require(b[x].rank() == rank, "expected ", rank, " dimensions in input ", index, ", got the shape ", b[x].dims());
  return x;
}

ir::ValueId Context::list_input(size_t index) {
  const ir::ValueId list = input_of_rank(index, 1);
  require(is_integer(b[list].dtype()), "expected integers in input ", index, ", got ", b[list].type);
  return ir::cast(b, list, DType::kInt64);
}

std::vector<int64_t> Context::known_integers(size_t index, std::string_view what) {
  std::vector<int64_t> numbers;
  for (const ir::Dim& element : b[input(index)].elements()) {
    if (!element.is_number()) unsupported(what, " computed at run time");
    numbers.push_back(element.number());
  }
  return numbers;
}

int Context::known_axis(size_t index, int rank) {
  const std::vector<int64_t> axes = known_integers(index, "an axis");
  require(axes.size() == 1, "expected one axis, got ", axes);
  return normalize_axis(axes[0], rank);
}

ir::ValueId Context::expect(ir::ValueId x, ir::ValueId condition, std::string complaint) {
  return provided(b, x, condition, std::move(complaint));
}

ir::ValueId Context::non_negative(ir::ValueId x, std::string_view what) { return formats::non_negative(b, x, what); }

bool Context::has_quantized_tensors() const {
  if (on_reals()) return false;
  for (const auto* list : {op_.inputs(), op_.outputs()}) {
    for (const int32_t index : items(list)) {
      if (index != kAbsent && tflite::is_quantized(tensors_[index])) return true;
    }
  }
  return false;
}

void Context::check_quantization() const {
  for (const int32_t index : items(op_.inputs())) {
    if (index != kAbsent) tensors_.check_quantization(index, false);
  }
  for (const int32_t index : items(op_.outputs())) tensors_.check_quantization(index, true);
}

Affine Context::output_affine(size_t index) const { return tensors_.affine(output_index(index)); }

Quantization Context::intermediate_quantization(size_t index) const {
  const int32_t tensor = index < intermediate_count() ? op_.intermediates()->Get(index) : kAbsent;
  // Converters declare some of them as floats, whose scales count nowhere else.
  return tensor != kAbsent ? read_quantization(tensors_[tensor], DType::kInt32) : Quantization();
}

ir::ValueId Context::run_counter() {
  Variables& variables = scope.reading.variables;
  const size_t counter = variables.find(text("runs of ", reinterpret_cast<uintptr_t>(&op_)));
  if (!variables[counter].initial) variables.declare(counter, Tensor::of<int64_t>({}, {0}));
  const ir::ValueId count = scope.state.read(counter);
  scope.state.write(counter, ir::binary_scalar(b, BinaryKind::kAdd, count, 1));
  return count;
}

ir::ValueId activate(ir::Builder& b, schema::Activation activation, ir::ValueId x) {
  switch (activation) {
    using enum schema::Activation;
    case NONE: return x;
    case RELU: return ir::unary(b, UnaryKind::kClamp, x, 0, std::numeric_limits<double>::infinity());
    case RELU_N1_TO_1: return ir::unary(b, UnaryKind::kClamp, x, -1, 1);
    case RELU6: return ir::unary(b, UnaryKind::kClamp, x, 0, 6);
    // TFLite's kernels skip these, so no answer would agree with both the file and its runtime.
    default: unsupported("the fused activation ", activation);
  }
}

}  // namespace tercel::formats::tflite
