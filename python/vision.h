#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What tercel/_vision.py builds Classifier and Detector on.
void bind_vision(nanobind::module_& module);

}  // namespace tercel::python
