// Resource variables. A handle is a constant that holds the variable's index, and so it is known inside subgraphs too.
#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;

ValueId lower_var_handle(Context& c) {
  const auto& options = c.options<schema::VarHandleOptions>();
  const std::string_view container = view(options.container());
  const size_t index =
      c.scope.reading.variables.find(text("resource ", container.size(), " ", container, view(options.shared_name())));
  return c.b.scalar(kHandleType, static_cast<double>(index));
}

struct Resource {
  size_t value;
  // A boolean variable that tells whether it has been assigned, unless it has been from the start.
  std::optional<size_t> is_set;
};

// The variable that the first input stands for. If it is new, it holds something of `type` until it is assigned.
Resource resource_of(Context& c, const TensorType& type) {
  require(c.input_tensor(0).type() == schema::TensorType::RESOURCE, "expected a resource as input 0, got ",
          c.input_tensor(0).type());
  Variables& variables = c.scope.reading.variables;
  const std::optional<double> handle = c.b[c.input(0)].scalar();
  if (!handle) unsupported("a variable that is chosen at run time");
  require(*handle >= 0 && *handle < static_cast<double>(variables.size()), "input 0 is not a variable's handle");

  const auto value = static_cast<size_t>(*handle);
  const size_t is_set = variables.find(text("whether ", value, " is set"));
  if (!variables[is_set].initial) variables.declare(is_set, Tensor(DType::kBool, {}));
  if (!variables[value].initial) {
    Shape shape;
    for (const Dim& dim : type.dims) shape.push_back(dim.is_number() ? dim.number() : 1);
    variables.declare(value, Tensor(type.dtype, shape));
  }
  if (to_vector<int64_t>(variables[is_set].initial) == std::vector<int64_t>{1}) return {value};
  return {value, is_set};
}

ValueId lower_read_variable(Context& c) {
  const Resource resource = resource_of(c, c.declared_output_type(0));
  const ValueId value = c.scope.state.read(resource.value);
  if (!resource.is_set) return value;
  return c.expect(value, c.scope.state.read(*resource.is_set), "the variable is read before it is assigned");
}

ValueIds lower_assign_variable(Context& c) {
  const ValueId value = c.input(1);
  const Resource resource = resource_of(c, c.b[value].type);
  c.scope.state.write(resource.value, value);
  if (resource.is_set) c.scope.state.write(*resource.is_set, c.b.scalar(DType::kBool, 1));
  return {};
}

// The reader has run its subgraph already, for the variables' first values.
ValueIds lower_call_once(Context& c) {
  const Reading& reading = c.scope.reading;
  if (reading.callers.size() > 1 || reading.initializing) unsupported("a place in a subgraph that another calls");
  return {};
}

constexpr Lowering kVariableLowerings[] = {
    {schema::Builtin::ASSIGN_VARIABLE, 2, lower_assign_variable, Elements::kPassed},
    {schema::Builtin::CALL_ONCE, 0, lower_call_once, Elements::kPassed},
    {schema::Builtin::READ_VARIABLE, 1, lower_read_variable, Elements::kPassed},
    {schema::Builtin::VAR_HANDLE, 0, lower_var_handle, Elements::kPassed},
};

}  // namespace

Lowerings variable_lowerings() { return kVariableLowerings; }

}  // namespace tercel::formats::tflite
