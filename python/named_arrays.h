#pragma once

#include "arrays.h"
#include "base/check.h"
#include "files/npz.h"

namespace tercel::python {

// Views of the arrays, which `owners` keeps. Messages call them `source`.
inline std::vector<files::NamedTensor> to_named_tensors(std::string_view source, const nb::dict& arrays,
                                                        nb::list& owners) {
  std::vector<files::NamedTensor> tensors;
  for (const auto [key, value] : arrays) {
    const std::string name = nb::str(key).c_str();
    const nb::object array = to_dense_array(value);
    owners.append(array);
    const std::optional<Tensor> tensor = view_of(array);
    if (!tensor) fail(ErrorKind::kInvalidInput, source, ": expected an array of numbers as ", in_quotes(name));
    tensors.push_back({name, *tensor});
  }
  return tensors;
}

}  // namespace tercel::python
