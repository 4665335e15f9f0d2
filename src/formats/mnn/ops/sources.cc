// Where tensors come from, and operators that only hand them on.

#include "formats/mnn/lowering.h"

namespace tercel::formats::mnn {
namespace {

Operand input(Context& c) {
  const auto& table = c.parameters<schema::Input>();
  const bool is_text = table.type() == schema::DataType::STRING;
  ir::TensorType type{is_text ? DType::kUInt8 : to_dtype(table.type())};
  for (const int32_t size : items(table.dims())) type.dims.push_back(size > 0 ? ir::Dim(size) : ir::Dim::unknown());
  if (is_text) type.dims.push_back(ir::Dim::unknown());
  const size_t position = c.b.graph().inputs.size();
  if (c.reading.input_dims.contains(position)) type.dims = c.reading.input_dims[position];
  return {c.b.input(std::string(c.body.name_of(c.op.outputs()->Get(0))), type), table.layout()};
}

Operand constant(Context& c) {
  const auto& blob = c.parameters<schema::Blob>();
  return {c.b.constant(c.constants.of(blob)), blob.layout()};
}

// The table's `source` is often wrong, and MNN ignores it too.
Operand convert_tensor(Context& c) {
  const Layout target = c.parameters<schema::TensorConvertInfo>().target();
  return {in_layout(c.b, c.operand(0), target), target};
}

Operands identity(Context& c) {
  Operands results;
  for (size_t i = 0; i < c.input_count(); ++i) results.push_back(c.operand(i));
  return results;
}

using Type = schema::OpType;

constexpr Lowering kSourceLowerings[] = {
    {Type::Input, input},
    {Type::Const, constant},
    {Type::TrainableParam, constant},
    {Type::ConvertTensor, convert_tensor},
    {Type::Identity, identity},
    {Type::Copy, identity},
    {Type::Dropout, identity},
    {Type::ZeroGrad, identity},
};

}  // namespace

Lowerings source_lowerings() { return kSourceLowerings; }

}  // namespace tercel::formats::mnn
