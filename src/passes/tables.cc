// Functions of one 8-bit value, which a table holds whole. Its entries come from the reference kernels of the operators
// that it replaces, and so it is exact.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/dtype.h"
#include "passes/rules.h"

namespace tercel::passes {
namespace {

bool is_costly(const ir::Op& op) {
  using enum UnaryKind;
  constexpr std::array kCostly = {kExp,     kLog,  kSin,      kCos,  kErf,      kTanh,
                                  kSigmoid, kSilu, kSoftplus, kGelu, kGeluTanh, kElu};
  if (const auto* unary = op.as<ir::Unary>()) return std::ranges::count(kCostly, unary->kind) > 0;
  return op.is<ir::Binary>() && op.as<ir::Binary>()->kind == BinaryKind::kPow;
}

// Arithmetic on plain integers is left out: it may fail for a value that never occurs.
bool can_tabulate(const Rewriter& r, const Node& node) {
  if (node.op.is<ir::Unary, ir::Binary, ir::Cast>()) return is_float(r[node.output()].dtype());
  return node.op.is_elementwise() &&
         node.op.is<ir::Quantize, ir::Dequantize, ir::Requantize, ir::Table, ir::FixedBinary, ir::QuantizedBinary>();
}

Tensor every_value(DType dtype) {
  const IntegerRange range = range_of(dtype);
  std::vector<int32_t> values(range.high - range.low + 1);
  std::iota(values.begin(), values.end(), range.low);
  Tensor tensor(dtype, {std::ssize(values)});
  convert(DType::kInt32, values.data(), dtype, tensor.mutable_data(), values.size());
  return tensor;
}

// Evaluates a node, and those before it, for every value of the one integer operand that they all come from.
class Tabulation {
 public:
  Tabulation(const Rewriter& r, const Node& node, size_t index_bytes) : r_(r), index_bytes_(index_bytes) {
    entries = results_of(node);
    if (entries && (index == kNoValue || r[index].rank() != r[node.output()].rank())) entries = {};
  }

  Tensor entries;  // Null if the node is no such function.
  ValueId index = kNoValue;
  int nodes = 0;
  bool saves_work = false;  // Whether a look-up costs less than these nodes, even if it gives floats.

  bool is_identity() const {
    return entries && entries.dtype() == r_[index].dtype() &&
           std::memcmp(entries.data(), every_value(entries.dtype()).data(), entries.byte_size()) == 0;
  }

 private:
  static constexpr int kMaxNodes = 24;

  Tensor results_of(const Node& node) {
    if (!can_tabulate(r_, node) || ++nodes > kMaxNodes) return {};
    std::vector<Value> values(node.inputs.size());
    std::vector<const Value*> operands;
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor contents = values_of(node.input(i));
      if (!contents) return {};
      values[i] = {.type = ir::type_of(contents), .known = contents};
      operands.push_back(&values[i]);
    }
    saves_work = saves_work || is_costly(node.op);
    return ir::evaluate(node.op, ir::Operands(operands))[0];
  }

  Tensor values_of(ValueId id) {
    const Value& value = r_[id];
    if (value.known) return value.known.size() == 1 ? Tensor::view(value.dtype(), {}, value.known.data()) : Tensor();
    const Node* node = r_.producer(id);
    if (is_index(id) && !(node != nullptr && node->op.is<ir::Table, ir::Requantize>() && node->op.is_elementwise() &&
                          is_index(node->input(0)))) {
      if (index != kNoValue && index != id) return {};
      index = id;
      return every_value(value.dtype());
    }
    if (node == nullptr) return {};
    const bool saved_before = saves_work;
    Tensor results = results_of(*node);
    // What others read is computed anyway.
    saves_work = saved_before || (!r_.is_shared(id) && (saves_work || (node->op.is<ir::Table>() && !is_index(id))));
    return results;
  }

  bool is_index(ValueId id) const { return is_integer(r_[id].dtype()) && size_of(r_[id].dtype()) == index_bytes_; }

  const Rewriter& r_;
  size_t index_bytes_;
};

}  // namespace

// quantize(f(dequantize(x))), table(requantize(x)), fixed_binary(x, number), ... -> table(x), or x
// costly(dequantize(x)) -> table(x), of floats
ValueId tabulate(Rewriter& r, const Node& node) {
  if (!can_tabulate(r, node)) return kNoValue;
  const DType dtype = r[node.output()].dtype();
  if (!is_float(dtype) && size_of(dtype) == 2) {
    // A table for 16 bits would crowd the cache, but an identity is worth finding.
    if (const Tabulation wide(r, node, 2); wide.is_identity()) return wide.index;
  }
  const Tabulation table(r, node, 1);
  if (!table.entries) return kNoValue;
  if (table.is_identity()) return table.index;
  const bool is_simplest = table.nodes == 1 && node.op.is<ir::Table, ir::Requantize>();
  const bool pays = is_float(dtype) ? table.saves_work : size_of(dtype) <= 2;
  return pays && !is_simplest ? r.add(ir::Table{table.entries}, {table.index}) : kNoValue;
}

// table(requantize(x)) -> requantize(x) within narrower bounds, if the table only clamps
ValueId fold_clamping_table(Rewriter& r, const Node& node) {
  const auto* table = node.op.as<ir::Table>();
  const Node* producer = table != nullptr ? r.private_producer(node.input(0)) : nullptr;
  const auto* requantize = op_of<ir::Requantize>(producer);
  if (requantize == nullptr || requantize->to != table->entries.dtype()) return kNoValue;
  const std::vector<int32_t> entries = to_vector<int32_t>(table->entries);
  const auto clamped = [&](int32_t x) { return std::min(std::max(x, entries.front()), entries.back()); };
  int32_t x = range_of(requantize->to).low;
  if (!std::ranges::all_of(entries, [&](int32_t entry) { return entry == clamped(x++); })) return kNoValue;
  ir::Requantize narrowed = *requantize;
  narrowed.rescale.low = clamped(narrowed.rescale.low);
  narrowed.rescale.high = clamped(narrowed.rescale.high);
  return r.add_instead_of(*producer, narrowed, producer->inputs);
}

}  // namespace tercel::passes
