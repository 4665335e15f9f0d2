#include "formats/mnn/graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/common/branches.h"
#include "formats/mnn/int8_tensors.h"
#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/control.h"
#include "formats/mnn/ops/strings.h"
#include "formats/refusals.h"

namespace tercel::formats::mnn {
namespace {

using schema::OpType;
using Tensors = std::vector<int32_t>;

bool takes_arrays(OpType type) {
  using enum OpType;
  return (type >= TensorArraySize && type <= TensorArrayConcat) || type == TensorArrayInsert ||
         type == TensorArrayErase || type == While || type == If || type == Identity || type == Copy;
}

// Reads the operators of one graph into a builder.
class GraphReader {
 public:
  GraphReader(Reading& reading, ir::Builder& builder, const Body& body) : reading_(reading), b_(builder), body_(body) {}

  void define(int32_t tensor, const Operand& operand) {
    tensors_[tensor] = operand;
    if (!operand.array) b_.name(operand.value, body_.name_of(tensor));
  }

  // They come first, so that no branch takes them with it.
  void read_inputs() {
    for (size_t i = 0; i < body_.operators->size(); ++i) {
      if (op_at(i).type() == OpType::Input) read_operator(i);
    }
  }

  // Reads the operators from `first` on.
  Operands read(size_t first, const Tensors& wanted) {
    const Reading::Descent descent(reading_);
    for (size_t i = first; i < body_.operators->size(); ++i) {
      reading_.count_work(op_at(i));
      try {
        if (op_at(i).type() != OpType::Input) read_operator(i);
      } catch (const RanksDiffer&) {
        return read_rest_in_branches(i, wanted);
      }
    }
    Operands results;
    for (const int32_t tensor : wanted) results.push_back(operand(tensor));
    return results;
  }

 private:
  const schema::Op& op_at(size_t position) const { return *body_.operators->Get(position); }

  std::string origin_of(size_t position) const {
    const std::string_view name = view(op_at(position).name());
    return text(type_of(op_at(position)), " #", position, name.empty() ? "" : " " + in_quotes(abbreviated(name)));
  }

  bool is_defined(int32_t tensor) const {
    return tensors_.contains(tensor) || (outer_ != nullptr && outer_->is_defined(tensor));
  }

  Operand operand(int32_t tensor) const {
    const auto found = tensors_.find(tensor);
    if (found == tensors_.end()) {
      if (outer_ != nullptr) return capture(*nested_, outer_->operand(tensor));
      invalid("tensor ", tensor, " ", in_quotes(abbreviated(body_.name_of(tensor))), " is read before it has a value");
    }
    if (found->second.value == ir::kNoValue) throw ResultsLost();
    return found->second;
  }

  Operands inputs_of(const schema::Op& op) const {
    Operands inputs;
    for (const int32_t tensor : items(op.inputs())) {
      inputs.push_back(tensor < 0 ? Operand() : operand(tensor));
      if (inputs.back().array && !takes_arrays(op.type())) unsupported("a tensor array as input");
    }
    return inputs;
  }

  // Calls `lower_it` for the operator at `position`, and tells whether it could be read.
  template <class Lower>
  bool attempt(size_t position, const Lower& lower_it) {
    const schema::Op& op = op_at(position);
    const std::string origin = origin_of(position);
    b_.set_origin(origin);
    try {
      lower_it(op);
      return true;
    } catch (const ResultsLost&) {
      return false;
    } catch (const Error& error) {
      // The limit that a nest of subgraphs exceeds needs no list of them all.
      if (error.kind() == ErrorKind::kLimitExceeded && body_.subgraph != nullptr) throw;
      if (error.kind() != ErrorKind::kUnsupported) {
        fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, origin, ": ",
             error.what());
      }
      reading_.refuse(op, text(type_of(op), " with ", error.what()));
      return false;
    }
  }

  void read_operator(size_t position) {
    const Lowering* const lowering = find_lowering(type_of(op_at(position)));
    if (lowering != nullptr && attempt(position, [&](const schema::Op& op) { add_operator(*lowering, op); })) return;
    for (const int32_t tensor : items(op_at(position).outputs())) tensors_[tensor] = {};
  }

  void add_operator(const Lowering& lowering, const schema::Op& op) {
    require(items(op.outputs()).size() > 0, "it has no outputs");
    Operands inputs = inputs_of(op);
    // A loop of commands works in place. It is also given what its outputs hold, and also gives what its inputs do.
    const bool in_place = op.type() == OpType::While && op.parameters_as_LoopParam() != nullptr;
    if (in_place) {
      for (const int32_t tensor : *op.outputs()) inputs.push_back(is_defined(tensor) ? operand(tensor) : Operand());
    }
    Context context(reading_, b_, body_, op, std::move(inputs));
    const Operands results = int8_tensors_.lower(lowering, context);
    if (in_place) {
      for (size_t i = op.outputs()->size(); const int32_t tensor : items(op.inputs())) define(tensor, results[i++]);
    }
    define_outputs(op, results);
  }

  void define_outputs(const schema::Op& op, const Operands& results) {
    for (size_t i = 0; const int32_t tensor : *op.outputs()) define(tensor, as_described(tensor, results[i++]));
  }

  // A static model has had its shapes worked out, and its operators only fill them.
  Operand as_described(int32_t tensor, const Operand& result) {
    const schema::TensorDescription* const about = reading_.description(body_, tensor);
    if (!reading_.file.is_static() || about == nullptr || about->blob() == nullptr || result.array) return result;
    if (b_.producer(result.value) == nullptr) return result;
    const Shape shape = to_shape(about->blob()->dims());
    const bool has_it = ir::same_dims(b_[result.value].dims(), ir::to_dims(shape));
    return {has_it ? result.value : reshape(b_, result.value, shape), about->blob()->layout()};
  }

  Operands read_rest_in_branches(size_t position, const Tensors& wanted) {
    Operands results;
    const bool is_read = attempt(position, [&](const schema::Op& op) {
      Context context(reading_, b_, body_, op, inputs_of(op));
      try {
        results = lower_if(context, [&](ir::Nested& branch, const Operands& outputs) {
          GraphReader rest(reading_, branch.b, body_);
          rest.outer_ = this;
          rest.nested_ = &branch;
          rest.define_outputs(op, outputs);
          return rest.read(position + 1, wanted);
        });
      } catch (const RanksDiffer&) {
        unsupported("a result whose rank depends on the branch");
      }
    });
    if (!is_read) throw ResultsLost();
    return results;
  }

  Reading& reading_;
  ir::Builder& b_;
  const Body& body_;
  std::map<int32_t, Operand> tensors_;  // One without a value depends on an operator that was refused.
  Int8Tensors int8_tensors_{body_};
  // If this reads the rest of a graph inside a branch: the reader of what came before, and that branch.
  const GraphReader* outer_ = nullptr;
  ir::Nested* nested_ = nullptr;
};

// Those that the file names. An old one names none, and means all that no operator reads.
Tensors output_tensors(const File& file) {
  const Body& body = file.bodies()[0];
  std::map<std::string_view, int32_t> by_name;
  std::set<int32_t> unread;
  for (const schema::Op* op : *body.operators) {
    for (const int32_t tensor : items(op->inputs())) unread.erase(tensor);
    for (const int32_t tensor : items(op->outputs())) {
      by_name.emplace(body.name_of(tensor), tensor);
      if (op->type() != OpType::Input) unread.insert(tensor);
    }
  }
  Tensors named;
  for (const flatbuffers::String* name : items(file.net().output_names())) {
    const auto found = by_name.find(view(name));
    require(found != by_name.end(), "no operator gives the output ", in_quotes(abbreviated(view(name))));
    named.push_back(found->second);
  }
  return named.empty() ? Tensors(unread.begin(), unread.end()) : named;
}

void refuse_unknown_operators(Reading& reading) {
  for (const Body& body : reading.file.bodies()) {
    refuse_misread_strings(reading, body);
    for (const schema::Op* op : *body.operators) {
      if (find_lowering(type_of(*op)) != nullptr) continue;
      const schema::Extra* const extra = op->parameters_as_Extra();
      reading.refuse(*op,
                     text(type_of(*op), extra != nullptr ? " " + in_quotes(abbreviated(view(extra->type()))) : ""));
    }
  }
}

}  // namespace

Operand capture(ir::Nested& nested, Operand outer) {
  outer.value = nested.capture(outer.value);
  if (outer.array) {
    for (ir::ValueId& item : outer.array->items) item = nested.capture(item);
  }
  return outer;
}

Operands read_subgraph(Reading& reading, ir::Builder& b, const Body& body, const Operands& inputs) {
  const auto& tensors = items(body.subgraph->inputs());
  const auto& outputs = items(body.subgraph->outputs());
  require(tensors.size() == inputs.size(), "expected a subgraph with ", inputs.size(), " inputs, got one with ",
          tensors.size());
  GraphReader graph(reading, b, body);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].value != ir::kNoValue) graph.define(tensors[i], inputs[i]);
  }
  const std::string origin = b.origin();
  Operands results = graph.read(0, {outputs.begin(), outputs.end()});
  b.set_origin(origin);
  return results;
}

ir::Graph read_main_graph(Reading& reading) {
  refuse_unknown_operators(reading);
  const Body& body = reading.file.bodies()[0];
  ir::Builder builder;
  GraphReader graph(reading, builder, body);
  Tensors tensors;
  Operands results;
  try {
    tensors = output_tensors(reading.file);
    graph.read_inputs();
    results = graph.read(0, tensors);
  } catch (const std::exception&) {
    reading.throw_refusals();
    throw;
  }
  reading.throw_refusals();
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string name(body.name_of(tensors[i]));
    if (results[i].array) unsupported("the output ", in_quotes(abbreviated(name)), " is a tensor array");
    builder.output(name, results[i].value);
  }
  // What was read of an If before its ranks turned out to differ is still there.
  return reading.file.bodies().size() > 1 ? without_bypassed_nodes(builder.graph()) : std::move(builder).finish();
}

}  // namespace tercel::formats::mnn
