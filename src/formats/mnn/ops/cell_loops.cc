// The converter spells an LSTM or a GRU out as a loop with the body (step, condition, [steps, batch, ...], the input's
// share of the gates [steps * batch, gates, 1, 1], state...). A body that computes just that is one ir::Recurrent.
#include <algorithm>
#include <map>

#include "formats/mnn/ops/control.h"
#include "formats/mnn/weights.h"
#include "formats/recurrence.h"
#include "ir/ops/expect.h"
#include "ir/ops/recurrent.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using schema::OpType;
using Formula = std::string;

enum Input : uint8_t { kTrips, kCondition, kSizes, kGates, kFirstState };

// What a body computes, as a formula for each of its outputs. Whatever has no place in a cell is "?".
class Formulas {
 public:
  explicit Formulas(const Body& body) {
    for (size_t i = 0; const int32_t tensor : items(body.subgraph->inputs())) formulas_[tensor] = text("$", i++);
    for (const schema::Op* op : *body.operators) {
      if (op->type() == OpType::Input) continue;
      std::vector<Formula> operands;
      for (const int32_t tensor : items(op->inputs())) operands.push_back(formulas_[tensor]);
      for (size_t i = 0; const int32_t tensor : items(op->outputs())) {
        constexpr size_t kLongest = 8192;
        const Formula formula = spell(*op, i++, join(operands, ","));
        formulas_[tensor] = formula.size() > kLongest ? "?" : formula;
      }
    }
    for (const int32_t tensor : items(body.subgraph->outputs())) outputs.push_back(formulas_[tensor]);
  }

  std::vector<Formula> outputs;
  const schema::Convolution2D* product = nullptr;  // "share" in the formulas.
  const schema::Blob* offsets = nullptr;           // "offsets".

 private:
  Formula spell(const schema::Op& op, size_t output, const Formula& operands) {
    const auto call = [&](const auto&... name) { return text(name..., "(", operands, ")"); };
    const OpType type = op.type();
    if (type == OpType::Identity) return operands;
    if (type == OpType::SliceTf) return call("slice");
    if (const auto* t = op.parameters_as_Blob(); t != nullptr && type == OpType::Const) return spell(*t);
    if (const auto* t = op.parameters_as_SqueezeParam(); t != nullptr && type == OpType::Unsqueeze) {
      return call("list", to_integers(t->axes()));
    }
    if (const auto* t = op.parameters_as_BinaryOp(); t != nullptr && type == OpType::BinaryOp && t->activation() == 0) {
      return call(EnumNameBinaryKind(t->kind()));
    }
    if (const auto* t = op.parameters_as_UnaryOp(); t != nullptr && type == OpType::UnaryOp) {
      return call(EnumNameUnaryKind(t->kind()));
    }
    if (const auto* t = op.parameters_as_Axis(); t != nullptr && type == OpType::Concat)
      return call("concat", t->axis());
    if (const auto* t = op.parameters_as_Reshape(); t != nullptr && t->layout() == Layout::NCHW) {
      return call("reshape", to_integers(t->dims()));
    }
    if (const auto* t = op.parameters_as_Slice(); t != nullptr && t->framework() == schema::Framework::TENSORFLOW) {
      return call("part", output, "of", to_integers(t->points()), t->axis());
    }
    if (const auto* t = op.parameters_as_Convolution2D();
        t != nullptr && type == OpType::Convolution && is_product(*t)) {
      return std::exchange(product, t) == nullptr ? call("share") : "?";
    }
    return "?";
  }

  Formula spell(const schema::Blob& blob) {
    if (items(blob.dims()).size() == 0 && items(blob.int32s()).size() == 1) return text(blob.int32s()->Get(0));
    if (items(blob.dims()).size() == 0 && items(blob.float32s()).size() == 1) return text(blob.float32s()->Get(0));
    if (items(blob.dims()).size() == 0 || std::exchange(offsets, &blob) != nullptr) return "?";
    return text("offsets", to_integers(blob.dims()));
  }

  static bool is_product(const schema::Convolution2D& table) {
    const schema::ConvShape* const s = table.common();
    return s != nullptr && s->kernel_x() == 1 && s->kernel_y() == 1 && s->pad_x() == 0 && s->pad_y() == 0 &&
           items(s->pads()).size() == 0 && s->group() == 1 && !s->relu() && !s->relu6() &&
           (table.encoded() == nullptr || !table.encoded()->has_scale_int());
  }

  std::map<int32_t, Formula> formulas_;
};

template <class... Operands>
Formula f(std::string_view name, const Operands&... operands) {
  return text(name, "(", join(std::vector<Formula>{operands...}, ","), ")");
}

// The formulas of the converter's bodies.
std::vector<Formula> cell_formulas(Cell cell, int64_t units, bool reverse, bool has_offsets) {
  const int count = gate_count(cell);
  const auto list = [](int64_t number) { return f("list[0]", text(number)); };
  const auto part = [&](int gate, const Formula& x) { return f(text("part", gate, "of[", count, "]1"), x); };
  const auto as_column = [&](const Formula& x) { return f(text("reshape", Shape{-1, units, 1, 1}), x); };
  const Formula batch = f("slice", "$2", list(1), list(1));
  const Formula step = reverse ? f("SUB", f("SUB", f("slice", "$2", list(0), list(1)), list(1)), "$0") : "$0";
  const Formula x = f("slice", "$3", f("concat0", f("MUL", batch, step), list(0), list(0), list(0)),
                      f("concat0", batch, f("MUL", list(units), list(count)), list(1), list(1)));
  const Formula share = f("share", as_column("$4"));
  if (cell == Cell::kLstm) {
    const auto gate = [&](std::string_view function, int index) {
      return f(function, part(index, f("ADD", x, share)));
    };
    const auto as_row = [&](const Formula& state) { return f(text("reshape", Shape{1, -1, units}), state); };
    const Formula c =
        f("ADD", f("MUL", gate("SIGMOID", 0), gate("TANH", 3)), f("MUL", gate("SIGMOID", 2), as_column("$5")));
    const Formula h = as_row(f("MUL", f("TANH", c), gate("SIGMOID", 1)));
    return {"1", "$2", "$3", h, as_row(c), h};
  }
  const auto gate = [&](int index) { return f("SIGMOID", f("ADD", part(index, x), part(index, share))); };
  const Formula offsets = text("offsets", Shape{1, units, 1, 1});
  const Formula sum = f("ADD", part(2, x), f("MUL", gate(1), part(2, share)));
  const Formula n = f("TANH", has_offsets ? f("ADD", f("SUB", sum, f("MUL", gate(1), offsets)), offsets) : sum);
  const Formula h = f("SUB", n, f("MUL", gate(0), f("SUB", n, "$4")));
  return {"1", "$2", "$3", h, h};
}

Operands add_layer(Context& c, const Formulas& body, const Recurrent& layer, int64_t units) {
  Builder& b = c.b;
  const int64_t gates = gate_count(layer.cell) * units;
  const ValueId sizes = slice(b, c.list_input(kSizes), 0, 0, 2);
  const ValueId batch = pick(b, sizes, Shape{1});
  const ValueId is_whole = binary(b, BinaryKind::kEqual, c.list_input(kTrips), pick(b, sizes, Shape{0}));
  const ValueId checked = b.add(Expect{"the loop doesn't take every step of its sequence"}, {sizes, is_whole});
  ValueId x = reshape_to(b, c.input(kGates), {checked, b.integers({gates})});
  const WeightFields fields = fields_of(*body.product);
  const Constants::Ptr stored_bias = float_bias(c.constants, fields);
  ValueId bias = stored_bias ? b.constant(stored_bias) : kNoValue;
  if (body.offsets != nullptr) {
    // They are the part of the candidate's bias that the reset gate doesn't scale.
    const ValueId last = reshape(b, b.constant(c.constants.of(*body.offsets)), {units});
    const ValueId offsets = b.add(Pad{}, {last, b.integers({gates - units, 0})});
    x = binary(b, BinaryKind::kAdd, x, offsets);
    bias = binary(b, BinaryKind::kSub, bias != kNoValue ? bias : b.scalar(DType::kFloat32, 0), offsets);
  }
  ValueIds operands = {x, reshape(b, b.constant(float_weights(c.constants, fields)), {gates, units}), bias};
  for (size_t i = kFirstState; i < c.input_count(); ++i) {
    operands.push_back(
        b.add(Broadcast{}, {reshape(b, c.input(i), {-1, units}), concat(b, {batch, b.integers({units})})}));
  }
  const ValueIds y = b.add_node(layer, operands);

  const bool is_lstm = layer.cell == Cell::kLstm;
  const auto as_state = [&](ValueId h) {
    return Operand{unsqueeze(b, h, is_lstm ? Shape{-3} : Shape{-2, -1}), c.layout(kGates)};
  };
  Operands results = {c.operand(kSizes), c.operand(kGates)};
  for (const ValueId state : std::span(y).subspan(1)) results.push_back(as_state(state));
  results.push_back(as_state(layer.reverse ? reversed_steps(b, y[0]) : y[0]));
  return results;
}

}  // namespace

std::optional<Operands> lower_cell_loop(Context& c, const Body& body) {
  constexpr size_t kMostOperators = 100;
  const Cell cell = c.input_count() == kFirstState + 2 ? Cell::kLstm : Cell::kGru;
  const auto is_small = [](const schema::Op* op) {
    return items(op->inputs()).size() + items(op->outputs()).size() <= 8;
  };
  if (std::cmp_not_equal(c.input_count(), kFirstState + state_count(cell)) || c.b[c.input(kCondition)].scalar() != 1 ||
      body.operators->size() > kMostOperators ||
      !std::all_of(body.operators->begin(), body.operators->end(), is_small) || body.descriptions->size() > 0 ||
      items(body.subgraph->outputs()).size() != c.input_count()) {
    return std::nullopt;
  }
  const Formulas formulas(body);
  if (formulas.product == nullptr || (cell == Cell::kLstm && formulas.offsets != nullptr)) return std::nullopt;
  const int64_t units = formulas.product->common()->output_count() / gate_count(cell);
  for (const bool reverse : {false, true}) {
    if (formulas.outputs == cell_formulas(cell, units, reverse, formulas.offsets != nullptr)) {
      return add_layer(c, formulas, {cell, reverse}, units);
    }
  }
  return std::nullopt;
}

}  // namespace tercel::formats::mnn
