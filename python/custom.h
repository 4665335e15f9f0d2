// Python functions as a model's operators.
#pragma once

#include <nanobind/nanobind.h>

#include "arrays.h"
#include "tercel/model.h"

namespace tercel::python {

// The model only borrows its functions, since the garbage collector couldn't see references that it owned. Whatever
// runs a copy of it must also hold `functions`.
struct PythonModel : Model {
  nb::object functions;
};

// Takes None, or a mapping from names to functions, which it adds to `functions` as pairs.
CustomOperators borrow_operators(nb::handle operators, nb::list& functions);

// For the class of a T with a member `functions`, which may well refer back to it by their globals.
template <class T>
nb::type_slots traversing_functions() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<T>(self)->functions.ptr());
    return 0;
  };
  static const PyType_Slot kSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}};
  return nb::type_slots(kSlots);
}

}  // namespace tercel::python
