#include "formats/tflite/tensors.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "formats/tflite/encodings.h"
#include "ir/ops/elementwise.h"

namespace tercel::formats::tflite {
namespace {

std::optional<DType> find_dtype(schema::TensorType type) {
  switch (type) {
    using enum schema::TensorType;
    case FLOAT32: return DType::kFloat32;
    case FLOAT64: return DType::kFloat64;
    case FLOAT16: return DType::kFloat16;
    case BFLOAT16: return DType::kBFloat16;
    case INT4:
    case INT8: return DType::kInt8;
    case INT16: return DType::kInt16;
    case INT32: return DType::kInt32;
    case INT64: return DType::kInt64;
    case UINT8: return DType::kUInt8;
    case UINT16: return DType::kUInt16;
    case UINT32: return DType::kUInt32;
    case UINT64: return DType::kUInt64;
    case BOOL: return DType::kBool;
    case COMPLEX64: return DType::kComplex64;
    default: return std::nullopt;
  }
}

// Blocks, several axes or a custom scheme.
bool has_quantization_details(const schema::Tensor& tensor) {
  const schema::Quantization* quantization = tensor.quantization();
  if (quantization == nullptr || is_float(find_dtype(tensor.type()).value_or(DType::kInt8))) return false;
  return quantization->details_type() != schema::QuantizationDetails::NONE;
}

// -1 is an open size in a signature, and in nothing else.
ir::Dims read_dims(const flatbuffers::Vector<int32_t>& sizes, bool is_signature) {
  check_rank(sizes.size());
  ir::Dims dims;
  for (const int32_t size : sizes) dims.push_back(is_signature && size == -1 ? ir::Dim::unknown() : ir::Dim(size));
  return dims;
}

}  // namespace

DType to_dtype(schema::TensorType type) {
  const std::optional<DType> dtype = find_dtype(type);
  if (!dtype) unsupported("elements of ", type);
  return *dtype;
}

std::optional<std::string> Tensors::obstacle(int32_t index) const {
  const schema::Tensor& tensor = (*this)[index];
  if (has_quantization_details(tensor)) return "blockwise or custom quantized";
  // Constants of these kinds are expanded as they are read.
  const bool is_int4 = tensor.type() == schema::TensorType::INT4;
  if (tensor.sparsity() != nullptr && is_int4) return "sparse INT4";
  if (tensor.sparsity() != nullptr && computed_[index]) return "sparse";
  if (is_int4 && computed_[index]) return "INT4";
  if (tensor.external_buffer() != 0) return file_.is_circle() ? "compressed" : "external";
  if (!find_dtype(tensor.type())) return to_text(tensor.type());
  return std::nullopt;
}

Tensors::Tensors(const Scope& scope, const schema::Subgraph& subgraph)
    : scope_(scope),
      file_(scope.reading.file),
      tensors_(items(subgraph.tensors())),
      builder_(scope.b),
      values_(tensors_.size(), ir::kNoValue),
      is_input_(tensors_.size()),
      computed_(tensors_.size()) {
  for (const int32_t index : items(subgraph.inputs())) is_input_[index] = computed_[index] = true;
  for (const schema::Operator* op : items(subgraph.operators())) {
    for (const int32_t index : items(op->outputs())) computed_[index] = true;
  }
}

std::string Tensors::describe(int32_t index) const {
  return text("tensor ", index, " ", in_quotes(abbreviated(view(tensors_[index]->name()))));
}

ir::TensorType Tensors::declared_type(int32_t index) const {
  const schema::Tensor& tensor = (*this)[index];
  const bool has_signature = items(tensor.shape_signature()).size() > 0;
  return {to_dtype(tensor.type()),
          read_dims(items(has_signature ? tensor.shape_signature() : tensor.shape()), has_signature)};
}

ir::TensorType Tensors::stored_type(int32_t index) const {
  ir::TensorType type{to_dtype((*this)[index].type()), read_dims(items((*this)[index].shape()), false)};
  ir::check_type(type);
  return type;
}

ir::Constant::Ptr Tensors::constant(int32_t index) {
  const schema::Tensor& tensor = (*this)[index];
  if (const auto kind = obstacle(index)) unsupported(*kind, " constants are not supported");
  const ir::TensorType type = stored_type(index);
  ir::Constant::Ptr& shared = scope_.reading.constants[{tensor.buffer(), tensor.sparsity(), tensor.type(), text(type)}];
  if (shared) return shared;
  const Bytes contents = file_.contents_of(tensor);
  if (tensor.sparsity() != nullptr)
    return shared = ir::Constant::stored(densify(type, *tensor.sparsity(), contents.data));
  require(!contents.data.empty() || type.size() == 0, "it is read before anything gives it a value");
  return shared = tensor.type() == schema::TensorType::INT4
                      ? ir::Constant::stored(unpack_int4(type.shape(), contents.data))
                      : ir::Constant::stored(type, contents);
}

size_t Tensors::variable(int32_t index) {
  Variables& variables = scope_.reading.variables;
  const size_t found = variables.find(text("tensor ", index, " of ", reinterpret_cast<uintptr_t>(&tensors_)));
  if (variables[found].initial) return found;

  const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
  if (std::ranges::any_of(file_.contents_of((*this)[index]).data, is_set)) unsupported("a variable that has contents");
  const ir::TensorType type = in_context(describe(index), [&] { return stored_type(index); });
  // TFLite resets int8 to the zero point, and all other types to zero.
  const Quantization all = quantization(index);
  const int fill = type.dtype == DType::kInt8 && all.zero_points.size() == 1 ? static_cast<int>(all.zero_points[0]) : 0;
  Tensor initial(type.dtype, type.shape());
  if (type.size() > 0) std::memset(initial.mutable_data(), fill, type.byte_size());
  variables.declare(found, std::move(initial));
  return found;
}

ir::ValueId Tensors::value(int32_t index) {
  if (is_state(index)) return scope_.state.read(variable(index));
  if (values_[index] == ir::kNoValue)
    in_context(describe(index), [&] { define(index, builder_.constant(constant(index))); });
  return values_[index];
}

void Tensors::update_variable(int32_t index, ir::ValueId value) {
  require((*this)[index].is_variable(), describe(index), " holds state, but is not a variable");
  if (is_state(index)) return scope_.state.write(variable(index), value);
  values_[index] = value;
}

Quantization Tensors::quantization(int32_t index) const {
  const schema::Tensor& tensor = (*this)[index];
  if (tensor.type() == schema::TensorType::RESOURCE) return {};
  return in_context(describe(index), [&] { return read_quantization(tensor, to_dtype(tensor.type())); });
}

Affine Tensors::affine(int32_t index) const {
  const Quantization all = quantization(index);
  require(all.scales.size() == 1, describe(index), ": expected one scale, got ", all.scales.size());
  return {all.scales[0], all.zero_points[0]};
}

void Tensors::check_quantization(int32_t index, bool is_result) const {
  const std::vector<float> scales = quantization(index).scales;
  if (!is_result || !is_quantized((*this)[index])) return;
  require(std::ranges::count(scales, 0.0F) == 0, describe(index), ": it is a result, but has the scale 0");
}

void Tensors::publish_quantization(int32_t index, ir::ValueId port) {
  Quantization all = quantization(index);
  if (std::ranges::any_of(all.scales, [](float scale) { return scale > 0; })) {
    builder_.set_quantization(port, std::move(all));
  }
}

void Tensors::define(int32_t index, ir::ValueId value) {
  require(values_[index] == ir::kNoValue, "it is given a value twice");
  values_[index] = value;
  builder_.name(value, name(index));
}

void Tensors::define_input(int32_t index, const Shape* other_shape) {
  in_context(describe(index), [&] {
    ir::TensorType type = declared_type(index);
    if (other_shape != nullptr) type.dims = ir::to_dims(*other_shape);
    define(index, builder_.input(name(index), type));
  });
  publish_quantization(index, values_[index]);
}

void Tensors::define_output(int32_t index) {
  ir::ValueId port = value(index);
  // An operator that changes no element passes its operand on, which may be a port with another scale.
  if (builder_[port].quantization || (is_quantized((*this)[index]) && builder_.producer(port) == nullptr)) {
    port = builder_.add(ir::Cast{builder_[port].dtype()}, {port});
  }
  publish_quantization(index, port);
  builder_.output(name(index), port);
}

void Tensors::define_result(int32_t index, ir::ValueId value) {
  if (is_state(index)) return update_variable(index, value);
  const schema::TensorType type = (*this)[index].type();
  const DType declared = type == schema::TensorType::RESOURCE ? kHandleType : to_dtype(type);
  in_context(describe(index), [&] {
    require(file_.contents_of((*this)[index]).data.empty(), "it is both a constant and a result");
    require(builder_[value].dtype() == declared, "it is declared as ", declared, ", but the result is ",
            builder_[value].dtype());
    define(index, value);
  });
}

void Tensors::define_stand_in(int32_t index) {
  if (values_[index] == ir::kNoValue && find_dtype((*this)[index].type())) define_input(index);
}

}  // namespace tercel::formats::tflite
