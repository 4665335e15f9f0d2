#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

// What tercel/_train.py builds `train` on.
void bind_train(nanobind::module_& module);

}  // namespace tercel::python
