#include "formats/mnn/graph.h"

#include <algorithm>
#include <set>

#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/strings.h"

namespace tercel::formats::mnn {
namespace {

// Those that the file names. An old one names none, and means all that no operator reads.
std::vector<int32_t> output_tensors(const File& file) {
  const Body& body = file.bodies()[0];
  std::map<std::string_view, int32_t> by_name;
  std::set<int32_t> unread;
  for (const schema::Op* op : *body.operators) {
    for (const int32_t tensor : items(op->inputs())) unread.erase(tensor);
    for (const int32_t tensor : items(op->outputs())) {
      by_name.emplace(body.name_of(tensor), tensor);
      if (op->type() != schema::OpType::Input) unread.insert(tensor);
    }
  }
  std::vector<int32_t> named;
  for (const flatbuffers::String* name : items(file.net().output_names())) {
    const auto found = by_name.find(view(name));
    require(found != by_name.end(), "no operator gives the output ", in_quotes(abbreviated(view(name))));
    named.push_back(found->second);
  }
  return named.empty() ? std::vector(unread.begin(), unread.end()) : named;
}

}  // namespace

void GraphReader::define(int32_t tensor, const Operand& operand) {
  tensors_[tensor] = operand;
  b_.name(operand.value, body_.name_of(tensor));
}

const Operand& GraphReader::operator[](int32_t tensor) const {
  const auto found = tensors_.find(tensor);
  if (found == tensors_.end()) {
    invalid("tensor ", tensor, " ", in_quotes(abbreviated(body_.name_of(tensor))), " is read before it has a value");
  }
  return found->second;
}

void GraphReader::read_operators() {
  size_t position = 0;
  for (const schema::Op* op : *body_.operators) read_operator(*op, position++);
}

void GraphReader::read_operator(const schema::Op& op, size_t position) {
  const schema::OpType type = type_of(op);
  const auto& outputs = items(op.outputs());
  if (type == schema::OpType::Input && outputs.size() == 1 && tensors_.contains(outputs[0])) return;
  const Lowering* const lowering = find_lowering(type);
  if (lowering == nullptr) return;

  const std::string_view name = view(op.name());
  const std::string origin = text(type, " #", position, name.empty() ? "" : " " + in_quotes(abbreviated(name)));
  b_.set_origin(origin);
  try {
    Operands inputs;
    for (const int32_t tensor : items(op.inputs())) inputs.push_back(tensor < 0 ? Operand() : (*this)[tensor]);
    Context context(reading_, b_, body_, op, std::move(inputs));
    const Operands results = lower(*lowering, context);
    for (size_t i = 0; i < outputs.size(); ++i) define(outputs[i], results[i]);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) return reading_.refuse(op, text(type, " with ", error.what()));
    // After a refusal, the fault may only follow from it.
    if (!reading_.refusals.empty()) return;
    fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, origin, ": ",
         error.what());
  }
}

ir::Graph read_main_graph(Reading& reading) {
  for (const Body& body : reading.file.bodies()) {
    refuse_misread_strings(reading, body);
    for (const schema::Op* op : *body.operators) {
      if (find_lowering(type_of(*op)) != nullptr) continue;
      const schema::Extra* const extra = op->parameters_as_Extra();
      reading.refuse(*op,
                     text(type_of(*op), extra != nullptr ? " " + in_quotes(abbreviated(view(extra->type()))) : ""));
    }
  }

  const Body& body = reading.file.bodies()[0];
  ir::Builder builder;
  GraphReader graph(reading, builder, body);
  graph.read_operators();
  reading.refusals.throw_if_any();
  for (const int32_t tensor : output_tensors(reading.file)) {
    builder.output(std::string(body.name_of(tensor)), graph[tensor].value);
  }
  return std::move(builder).finish();
}

}  // namespace tercel::formats::mnn
