#include "formats/tflite/writer/nodes.h"

#include "formats/tflite/portable.h"
#include "formats/writing/weights.h"
#include "ir/ops/bitcast.h"
#include "ir/ops/control.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/scatter.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;

Quantization shifted(Quantization meaning, DType from, DType to) {
  for (int32_t& zero : meaning.zero_points) zero += from == to ? 0 : to == DType::kInt8 ? -128 : 128;
  return meaning;
}

// The type in which TFLite has the node's operator.
DType usable_type(const Site& site, DType dtype) {
  const Op& op = site.node.op;
  if (is_float(dtype)) return DType::kFloat32;
  if (dtype == DType::kUInt32 || dtype == DType::kUInt64) return DType::kInt64;
  const bool computes = op.is<Unary, Binary, Reduce, ArgReduce, Range, TopK, Cumulative, ScatterNd>();
  return dtype == DType::kUInt16 || (computes && is_integer(dtype) && size_of(dtype) < 4) ? DType::kInt32 : dtype;
}

}  // namespace

Handle NodeWriter::constant(const Tensor& contents) {
  const Handle handle = tensor(ir::type_of(contents));
  draft.tensors[handle].buffer = draft.buffer_for(contents);
  return handle;
}

Handle NodeWriter::list(const Shape& numbers) {
  return constant(saturated_to_int32(Tensor::of<int64_t>({numbers.rank()}, {numbers.begin(), numbers.end()})));
}

Handle NodeWriter::scalar(int64_t number) { return constant(saturated_to_int32(Tensor::of<int64_t>({}, {number}))); }

Handles NodeWriter::exact(const Site& site) {
  Handles handles;
  while (handles.size() < site.size()) handles.push_back(exact(site, handles.size()));
  return handles;
}

Handle NodeWriter::weights(const Tensor& contents, int axis) {
  const StoredWeights stored = store_weights(contents, axis, storage);
  return stored.elements.dtype() == contents.dtype() ? constant(contents) : widened(stored, axis);
}

Handle NodeWriter::widened(const StoredWeights& stored, int axis) {
  const Handle narrow = constant(stored.elements);
  draft.quantization_of(narrow) = {stored.scales, std::vector<int32_t>(stored.scales.size()), axis};
  const Handle reals = add(DEQUANTIZE, {narrow}, {DType::kFloat32, type_of(narrow).dims});
  last_operator().version = stored.scales.empty() ? 3 : 5;
  return reals;
}

Handle NodeWriter::narrowed(const Site& site, const Expansion& expansion) {
  return derive(site, [&](Builder& b, const Node& node) {
    const Term x(b, expansion(b, node).ids[0]);
    if (x.dtype() == DType::kInt32 || size_of(x.dtype()) < 4) return x.to(DType::kInt32);
    const IntegerRange range = range_of(DType::kInt32);
    return x.with(unary(b, UnaryKind::kClamp, x.to(DType::kInt64), range.low, range.high)).to(DType::kInt32);
  })[0];
}

Handle NodeWriter::list_operand(const Site& site, size_t index) {
  return derive(site, [&](Builder& b, const Node& node) {
    return cast(b, reshape(b, node.input(index), {-1}), DType::kInt32);
  })[0];
}

Handle NodeWriter::held_as(Handle x, DType dtype) {
  const TensorType type = type_of(x);
  if (type.dtype == dtype || size_of(dtype) != 1 || size_of(type.dtype) != 1) return x;
  Quantization& meaning = draft.quantization_of(x);
  if (meaning.scales.empty()) meaning = {{1}, {0}};
  const Handle y = add(QUANTIZE, {x}, {dtype, type.dims});
  draft.quantization_of(y) = shifted(meaning, type.dtype, dtype);
  return y;
}

Handle NodeWriter::with_meaning(Handle x, DType dtype, Quantization meaning) {
  meaning = shifted(std::move(meaning), dtype, type_of(x).dtype);
  if (meaning.scales.empty() || draft.quantization_of(x) == meaning) return x;
  if (!draft.quantization_of(x).scales.empty()) x = copy_of(x);
  draft.quantization_of(x) = std::move(meaning);
  return x;
}

Handle NodeWriter::copy_of(Handle x) {
  const TensorType type = type_of(x);
  if (type.rank() == 0)
    return add(RESHAPE, {x}, type, schema::CreateReshapeOptions(out, out.CreateVector(std::vector<int32_t>())));
  const Handle shape = type.is_static() ? list(type.shape())
                                        : add(SHAPE, {x}, {DType::kInt32, {type.rank()}},
                                              schema::CreateShapeOptions(out, schema::TensorType::INT32));
  return add(RESHAPE, {x, shape}, type);
}

Handle NodeWriter::add(schema::Builtin code, Handles inputs, TensorType result, Options options) {
  const Handle y = tensor(std::move(result));
  subgraph->operators.push_back({code, std::move(inputs), {y}, options});
  return y;
}

Handle NodeWriter::add_move(schema::Builtin code, Handles inputs, const Dims& result, Options options) {
  const Handle x = inputs[0];
  const Handle y = add(code, std::move(inputs), {type_of(x).dtype, result}, options);
  draft.share_quantization(x, y);
  return y;
}

int32_t NodeWriter::add_subgraph(const Graph& graph, const std::string& name) {
  const auto index = static_cast<int32_t>(draft.subgraphs.size());
  DraftSubgraph* const outer = std::exchange(subgraph, &draft.subgraphs.emplace_back(DraftSubgraph{.name = name}));
  for (const Port& port : graph.inputs) subgraph->inputs.push_back(tensor(graph[port.value].type));
  for (Handle y : write(graph, subgraph->inputs)) {
    const size_t position = subgraph->outputs.size();
    y = held_as(y, graph[graph.outputs[position].value].dtype());
    const bool stays = position < subgraph->inputs.size() && subgraph->inputs[position] == y;
    subgraph->outputs.push_back(stays || is_free(y) ? y : copy_of(y));
  }
  subgraph = outer;
  return index;
}

bool NodeWriter::is_free(Handle x) const {
  return draft.tensors[x].buffer == 0 &&
         std::ranges::count(subgraph->inputs, x) + std::ranges::count(subgraph->outputs, x) == 0;
}

Handles NodeWriter::write_node(Site& site) {
  const Op& op = site.node.op;
  if (op.is<Verbatim>()) return write_verbatim(*this, site);
  if (op.is<If, Loop>()) return write_control(*this, site);
  if (site.size() > 0 && !op.is<Scaled, Cast, Reshape, ShapeOf, Quantize, Dequantize, Custom, Bitcast>()) {
    const DType dtype = site[op.is<Select>() ? 1 : 0].dtype();
    if (const DType usable = usable_type(site, dtype); usable != dtype) {
      if (dtype == DType::kFloat64) note(text(dtype, " is computed as ", usable));
      return expand(site, computed_as(dtype, usable));
    }
  }
  for (const auto family : {write_layer, write_elementwise, write_movement}) {
    if (Handles results = family(*this, site); !results.empty()) return results;
  }
  return expand(site, spell_out);
}

}  // namespace tercel::formats::tflite
