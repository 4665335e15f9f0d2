#include "formats/tflite/portable.h"

#include <algorithm>

#include "formats/common/reals.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;

// The writer makes these again from what they lower to, for floats and plain integers.
constexpr schema::Builtin kPlainOperators[] = {ADD,
                                               AVERAGE_POOL_2D,
                                               BATCH_MATMUL,
                                               CAST,
                                               CONCATENATION,
                                               CONV_2D,
                                               DENSIFY,
                                               DEPTHWISE_CONV_2D,
                                               DEPTH_TO_SPACE,
                                               DEQUANTIZE,
                                               DIV,
                                               EXP,
                                               FULLY_CONNECTED,
                                               GELU,
                                               HARD_SWISH,
                                               LEAKY_RELU,
                                               LOGISTIC,
                                               MAXIMUM,
                                               MAX_POOL_2D,
                                               MEAN,
                                               MINIMUM,
                                               MUL,
                                               PRELU,
                                               RELU,
                                               RELU6,
                                               RESIZE_BILINEAR,
                                               RESIZE_NEAREST_NEIGHBOR,
                                               SOFTMAX,
                                               SPACE_TO_DEPTH,
                                               SUB,
                                               TANH,
                                               TRANSPOSE_CONV};
// And these for any elements.
constexpr schema::Builtin kMoves[] = {EXPAND_DIMS, PACK, PAD, RESHAPE, SHAPE, SQUEEZE, STRIDED_SLICE, TRANSPOSE};
// And these for 8 bits, with the same scales.
constexpr schema::Builtin kScaledOperators[] = {ADD, CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, MUL, SUB};
constexpr schema::Builtin kRecurrentLayers[] = {
    BIDIRECTIONAL_SEQUENCE_LSTM,  BIDIRECTIONAL_SEQUENCE_RNN, LSTM, RNN, SVDF,
    UNIDIRECTIONAL_SEQUENCE_LSTM, UNIDIRECTIONAL_SEQUENCE_RNN};

bool is_among(const Lowering& lowering, std::span<const schema::Builtin> codes) {
  return std::ranges::count(codes, lowering.code) > 0;
}

bool changes_scale(const Lowering& lowering, Context& c) {
  return lowering.code == QUANTIZE && is_integer(c.b[c.input(0)].dtype());
}

bool has_usual_bytes(const Lowering& lowering, Context& c) {
  const schema::TensorType type = c.output_tensor(0).type();
  if (c.output_count() > 1 || c.input_tensor(0).type() != type || c.input_tensor(1).type() != type) return false;
  if (type != schema::TensorType::INT8 && type != schema::TensorType::UINT8) return false;
  if (lowering.max_inputs == 2) return !c.b[c.input(0)].constant || !c.b[c.input(1)].constant;
  const Quantization weights = c.input_quantization(1);
  const bool is_usual = type == schema::TensorType::UINT8 ? weights.scales.size() == 1 : weights.zero_points[0] == 0;
  return is_usual && c.b[c.input(1)].constant && (!c.has_input(2) || c.b[c.input(2)].constant);
}

bool survives_the_ir(const Lowering& lowering, Context& c) {
  if (lowering.elements == Elements::kPassed) return true;
  if (lowering.code < ADD) return c.scope.reading.options.written_as != "circle";
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (c.is_state(i) || (c.has_input(i) && c.input_tensor(i).type() == schema::TensorType::COMPLEX64)) return false;
  }
  if (is_among(lowering, kMoves)) return true;
  if (!c.has_quantized_tensors()) return is_among(lowering, kPlainOperators) && c.output_dtype() != DType::kComplex64;
  if (lowering.code == QUANTIZE || lowering.code == DEQUANTIZE) return !changes_scale(lowering, c);
  return is_among(lowering, kScaledOperators) && has_usual_bytes(lowering, c);
}

// Lowering it checks it and gives its types. The nodes that this leaves behind are dead.
ValueIds lower_verbatim(const Lowering& lowering, Context& c, const schema::Subgraph& subgraph) {
  ValueIds operands;
  for (size_t i = 0; i < c.input_count(); ++i) operands.push_back(c.optional_input(i));
  ValueIds results = lower(lowering, c);
  if (std::ranges::all_of(results, [&](ValueId id) { return static_cast<bool>(c.b[id].known); })) return results;

  for (size_t i = 0; i < operands.size(); ++i) {
    if (c.is_state(i)) c.update_variable(i, std::exchange(operands[i], kNoValue));
  }
  Verbatim op{c.scope.reading.file, &subgraph, &c.op()};
  for (const ValueId id : results) op.results.push_back(c.b[id].type);
  return c.b.add_node(std::move(op), operands);
}

ValueIds lower_on_reals(const Lowering& lowering, Context& c) {
  const bool only_rescales = changes_scale(lowering, c);
  c.show_reals(only_rescales || is_among(lowering, kRecurrentLayers));
  ValueIds results = only_rescales ? ValueIds{c.input(0)} : lower(lowering, c);
  for (size_t i = 0; i < results.size(); ++i) {
    const DType dtype = to_dtype(c.output_tensor(i).type());
    if (c.b[results[i]].dtype() != dtype) results[i] = to_integers(c.b, results[i], dtype, c.output_quantization(i));
  }
  return results;
}

}  // namespace

ValueIds lower_for_writing(const Lowering& lowering, Context& c, const schema::Subgraph& subgraph) {
  const std::string& format = c.scope.reading.options.written_as;
  if ((format == "tflite" || format == "circle") && !survives_the_ir(lowering, c)) {
    return lower_verbatim(lowering, c, subgraph);
  }
  const bool converts = lowering.code == DEQUANTIZE || (lowering.code == QUANTIZE && !changes_scale(lowering, c));
  // Beside floats, uint8 weights are the bytes of int8 ones, which only the operator's own lowering knows.
  const bool misdeclares = c.output_count() > 0 && c.output_tensor(0).type() == schema::TensorType::FLOAT32 &&
                           lowering.code != CUSTOM && c.is_quantized(1) &&
                           c.input_tensor(1).type() == schema::TensorType::UINT8;
  const bool computes = (lowering.quantized && !misdeclares) || lowering.code == RESIZE_BILINEAR;
  return c.has_quantized_tensors() && computes && !converts ? lower_on_reals(lowering, c) : lower(lowering, c);
}

}  // namespace tercel::formats::tflite
