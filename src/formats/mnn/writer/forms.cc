// The forms in which a tensor may be held, and the conversions between them.
#include "formats/mnn/writer/nodes.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum Form;
using schema::Layout;

// The axes that the packed forms add.
DraftTable added_axes(Draft& draft, int rank) {
  return schema::CreateSqueezeParam(draft.file, draft.integers(rank == 2 ? Shape{2, 3} : Shape{2}));
}

DraftTable scale_table(flatbuffers::FlatBufferBuilder& file, float factor, int32_t zero) {
  const auto factors = file.CreateVector(&factor, 1);
  schema::QuantizedFloatParamBuilder table(file);
  table.add_tensor_scale(factors);
  table.add_zero_point(static_cast<int8_t>(zero));
  return table.Finish();
}

}  // namespace

DType held_type(DType dtype) {
  if (dtype == DType::kComplex64) unsupported("it has no ", dtype);
  return is_float(dtype) || (is_integer(dtype) && size_of(dtype) <= 2) ? DType::kFloat32 : DType::kInt32;
}

bool NodeWriter::is_packed(Handle x) const {
  const Form form = form_of(x);
  return form == kPacked || form == kInt8 || form == kShiftedInt8 || form == kPackedBytes;
}

Handle NodeWriter::in_form(Handle x, Form form) {
  if (form_of(x) == form) return x;
  if (!tensors_[x].others.contains(form)) add_form(x, convert(x, form));
  return tensors_[x].others.at(form);
}

Handle NodeWriter::convert(Handle x, Form form) {
  const Form from = form_of(x);
  const int rank = tensors_[x].rank;
  switch (form) {
    case kPlain:
      if (from == kPackedBytes) return cast(in_form(x, kBytes), schema::DataType::FLOAT);
      return is_packed(x) ? unpack(in_form(x, kPacked), rank, form) : cast(x, schema::DataType::FLOAT);
    case kPacked:
      return from == kInt8 || from == kShiftedInt8 ? from_int8(x, {1, 0}) : pack(in_form(x, kPlain), rank, form);
    case kInt8:
    case kShiftedInt8: return to_int8(in_form(x, kPacked), form, {1, 0});
    case kSignedBytes: return cast(in_form(x, kPlain), schema::DataType::INT8, form);
    case kBytes:
      return from == kPackedBytes ? unpack(x, rank, form) : cast(in_form(x, kPlain), schema::DataType::UINT8, form);
    case kPackedBytes: break;
  }
  return pack(in_form(x, kBytes), rank, form);
}

Handle NodeWriter::pack(Handle x, int rank, Form form) {
  if (rank < 4) x = add(OpType::Unsqueeze, {x}, added_axes(draft_, rank));
  return add(OpType::ConvertTensor, {x}, schema::CreateTensorConvertInfo(file(), Layout::NCHW, Layout::NC4HW4), form);
}

Handle NodeWriter::unpack(Handle x, int rank, Form form) {
  x = add(OpType::ConvertTensor, {x}, schema::CreateTensorConvertInfo(file(), Layout::NC4HW4, Layout::NCHW), form);
  return rank < 4 ? add(OpType::Squeeze, {x}, added_axes(draft_, rank), form) : x;
}

Handle NodeWriter::to_int8(Handle x, Form form, Affine affine) {
  return add(OpType::FloatToInt8, {x}, scale_table(file(), 1 / affine.scale, affine.zero - shift_of(form)), form);
}

Handle NodeWriter::from_int8(Handle x, Affine affine) {
  return add(OpType::Int8ToFloat, {x}, scale_table(file(), affine.scale, affine.zero - shift_of(form_of(x))), kPacked);
}

Handle NodeWriter::described(Handle x, const DraftSteps& steps) {
  const Affine known = scope_.graph.steps.try_emplace(x, steps).first->second.affine;
  if (known.scale == steps.affine.scale && known.zero == steps.affine.zero) return x;
  return described(to_int8(from_int8(x, {1, 0}), form_of(x), {1, 0}), steps);
}

Handles NodeWriter::derive_plain(const Site& site, const writing::Expansion& expansion) {
  Handles results = derive(site, expansion);
  for (Handle& result : results) result = in_form(result, kPlain);
  return results;
}

Handle NodeWriter::list_operand(const Site& site, size_t index) {
  return derive_plain(site, [&](Builder& b, const Node& node) {
    const ValueId given = node.input(index);
    return ir::cast(b, b[given].rank() == 1 ? given : reshape(b, given, {-1}), DType::kInt64);
  })[0];
}

}  // namespace tercel::formats::mnn
