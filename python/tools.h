#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What tercel/_tools.py builds on.
void bind_tools(nanobind::module_& module);

}  // namespace tercel::python
