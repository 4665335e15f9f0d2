#include "custom.h"

#include "base/check.h"
#include "base/tensor_access.h"
#include "gil.h"

namespace tercel::python {
namespace {

nb::object to_python(int64_t number) { return nb::int_(number); }
nb::object to_python(double number) { return nb::float_(number); }
nb::object to_python(const std::string& string) { return to_str(string); }
// Elements are copied both ways, so that neither side can keep or change memory of the other's.
nb::object to_python(const Tensor& tensor) { return tensor ? to_array(copy_of(tensor)) : nb::none(); }

template <class T>
nb::object to_python(const std::vector<T>& values) {
  nb::list list;
  for (const T& value : values) list.append(to_python(value));
  return {std::move(list)};
}

Tensor to_result(nb::handle value) {
  const nb::object array = to_dense_array(value);
  std::optional<Tensor> view = view_of(array);
  if (!view) {
    const nb::str message = nb::str("a custom operator must return arrays of numbers, got {!r}").format(value);
    throw nb::type_error(message.c_str());
  }
  return copy_of(*view);
}

std::vector<Tensor> call(nb::handle function, std::span<const Tensor> inputs, const Attributes& attributes) {
  const HeldGil held;
  const nb::object arrays = to_python(std::vector(inputs.begin(), inputs.end()));
  const nb::dict settings;
  for (const auto& [name, attribute] : attributes) {
    settings[to_str(name)] = std::visit([](const auto& value) { return to_python(value); }, attribute);
  }

  nb::object returned;
  call_or_sleep([&] {
    returned = nb::steal(PyObject_CallFunctionObjArgs(function.ptr(), arrays.ptr(), settings.ptr(), nullptr));
  });
  if (!returned.is_valid()) throw nb::python_error();
  if (!nb::isinstance<nb::list>(returned) && !nb::isinstance<nb::tuple>(returned)) return {to_result(returned)};
  std::vector<Tensor> results;
  for (const nb::handle value : returned) results.push_back(to_result(value));
  return results;
}

}  // namespace

CustomOperators borrow_operators(nb::handle operators, nb::list& functions) {
  CustomOperators borrowed;
  if (operators.is_none()) return borrowed;
  nb::dict by_name;
  by_name.update(operators);
  for (const auto [name, function] : by_name) {
    if (!nb::isinstance<nb::str>(name) || PyCallable_Check(function.ptr()) == 0) {
      const nb::str message = nb::str("expected a name and a function, got {!r}: {!r}").format(name, function);
      throw nb::type_error(message.c_str());
    }
    functions.append(nb::make_tuple(name, function));
    const nb::bytes encoded(name.attr("encode")("utf-8", "surrogateescape"));
    borrowed[std::string(encoded.c_str(), encoded.size())] = std::bind_front(call, function);
  }
  return borrowed;
}

}  // namespace tercel::python
