#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What tercel/_quantize.py builds `quantize` on.
void bind_quantize(nanobind::module_& module);

}  // namespace tercel::python
