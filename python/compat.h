#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What the package tercel.compat needs to know of a model beyond the public API.
void bind_compat(nanobind::module_& module);

}  // namespace tercel::python
