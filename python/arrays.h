// Between Tercel's values and Python's. Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "tercel/model.h"
#include "tercel/tensor.h"

namespace tercel::python {

namespace nb = nanobind;

// Call once, before anything else here.
void import_numpy();

// A name from a model file, which need not be valid UTF-8.
nb::str to_str(std::string_view name);
nb::list to_list(const std::vector<std::string>& strings);

nb::object to_numpy_dtype(DType dtype);

// `value`, or what it gives through DLPack, as a dense NumPy array in this machine's byte order: itself if it is one.
// The element type stays.
nb::object to_dense_array(nb::handle value);

// A view of a result of `to_dense_array`, which must outlive it. `input` is what the array is meant for.
Tensor view_of(nb::handle array, const TensorInfo& input);
// The same for any use. Nothing, if no tensor has such elements or so many dimensions.
std::optional<Tensor> view_of(nb::handle array);

// `value` as an array into which an output can be written. It may be strided.
nb::object to_target(nb::handle value, const TensorInfo& output);
// Throws unless such an array has this type and shape, which may have open sizes.
void check_target(nb::handle target, std::string_view name, DType dtype, std::span<const int64_t> shape);
void copy_into(nb::handle target, nb::handle array);

// A writable array that shares the tensor's elements and keeps them alive.
nb::object to_array(Tensor tensor);

}  // namespace tercel::python
