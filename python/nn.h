#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What tercel/nn.py is built on.
void bind_nn(nanobind::module_& module);

}  // namespace tercel::python
