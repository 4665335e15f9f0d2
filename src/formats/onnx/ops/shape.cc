// Constants, and operators that ask for or change a shape.
#include "formats/common/shapes.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

ValueId lower_constant(Context& c) {
  if (const auto tensor = c.optional_attribute<proto::Tensor>("value")) return c.constant(*tensor);
  if (const auto tensor = c.optional_attribute<proto::Tensor>("sparse_value")) return c.constant(*tensor);
  if (const auto value = c.optional_attribute<float>("value_float")) return c.b.scalar(DType::kFloat32, *value);
  if (const auto value = c.optional_attribute<int64_t>("value_int"))
    return c.b.constant(Tensor::of<int64_t>({}, {*value}));
  if (const auto list = c.optional_attribute<Integers>("value_ints")) return c.b.integers(*list);
  if (const auto list = c.optional_attribute<std::vector<float>>("value_floats")) {
    return c.b.constant(Tensor::of({std::ssize(*list)}, *list));
  }
  c.check_all_read();  // Refuses strings.
  invalid("the attribute 'value' is missing");
}

ValueId lower_constant_of_shape(Context& c) {
  const auto tensor = c.optional_attribute<proto::Tensor>("value");
  const ValueId value = tensor ? reshape(c.b, c.constant(*tensor), {}) : c.b.scalar(DType::kFloat32, 0);
  return c.b.add(Broadcast{}, {value, c.input(0)});
}

ValueId lower_range(Context& c) {
  c.ignore({"stash_type"});  // The IR counts in float32 at least, which is all that it can ask for.
  return c.b.add(Range{}, {c.input(0), c.input(1), c.input(2)});
}

ValueId lower_identity(Context& c) { return c.input(0); }

ValueId lower_shape(Context& c) {
  const ValueId x = c.input(0);
  const int rank = c.b[x].rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound(c.integer("start", 0));
  const int end = std::max(start, bound(c.integer("end", rank)));
  return end - start == rank ? c.b.add(ShapeOf{}, {x}) : sizes_of(c.b, x, start, end);
}

ValueId lower_size(Context& c) {
  const ValueId x = c.input(0);
  return reshape(c.b, size_product(c.b, x, 0, c.b[x].rank()), {});
}

ValueId lower_reshape(Context& c) {
  return c.b.add(Reshape{.zero_keeps_size = !c.flag("allowzero")}, {c.input(0), c.input(1)});
}

ValueId lower_flatten(Context& c) {
  const ValueId x = c.input(0);
  const int rank = c.b[x].rank();
  return flatten(c.b, x, c.integer("axis", 1) == rank ? rank : c.axis(x, 1));
}

ValueId lower_squeeze(Context& c) {
  const ValueId x = c.input(0);
  const ValueId list = c.optional_list("axes", 1, 13);
  if (list != kNoValue && !c.b[list].elements().empty()) return drop_axes(c.b, x, list);
  return drop_ones(c.b, x);
}

ValueId lower_unsqueeze(Context& c) {
  const ValueId x = c.input(0);
  return insert_axes(c.b, x, c.list("axes", 1, 13));
}

constexpr Lowering kShapeLowerings[] = {
    {"Constant", lower_constant}, {"ConstantOfShape", lower_constant_of_shape},
    {"Flatten", lower_flatten},   {"Identity", lower_identity},
    {"Range", lower_range},       {"Reshape", lower_reshape, 5},
    {"Shape", lower_shape},       {"Size", lower_size},
    {"Squeeze", lower_squeeze},   {"Unsqueeze", lower_unsqueeze},
};

}  // namespace

Lowerings shape_lowerings() { return kShapeLowerings; }

}  // namespace tercel::formats::onnx
