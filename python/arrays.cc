// NumPy's C API is used directly: it costs a fraction of the buffer protocol, which shows on tiny models.
#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <memory>
#include <optional>

#include "base/check.h"
#include "base/shape.h"

namespace tercel::python {
namespace {

struct NumpyType {
  DType dtype;
  int number;
  char kind;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {DType::kFloat32, NPY_FLOAT32, 'f'},
    {DType::kFloat64, NPY_FLOAT64, 'f'},
    {DType::kFloat16, NPY_FLOAT16, 'f'},
    {DType::kInt8, NPY_INT8, 'i'},
    {DType::kInt16, NPY_INT16, 'i'},
    {DType::kInt32, NPY_INT32, 'i'},
    {DType::kInt64, NPY_INT64, 'i'},
    {DType::kUInt8, NPY_UINT8, 'u'},
    {DType::kUInt16, NPY_UINT16, 'u'},
    {DType::kUInt32, NPY_UINT32, 'u'},
    {DType::kUInt64, NPY_UINT64, 'u'},
    {DType::kBool, NPY_BOOL, 'b'},
    {DType::kComplex64, NPY_COMPLEX64, 'c'},
});

// Takes over a new reference from the C API, where null means that an exception is set.
nb::object adopt(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// NumPy itself has no bfloat16.
nb::object bfloat16_dtype() {
  try {
    return nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    unsupported("bfloat16 inputs and outputs need the Python package ml_dtypes");
  }
}

// Goes by kind and size, because NumPy has two type numbers for some integers.
std::optional<DType> builtin_dtype(PyArrayObject* array) {
  const char kind = PyArray_DESCR(array)->kind;
  const auto size = static_cast<size_t>(PyArray_ITEMSIZE(array));
  for (const NumpyType& type : kNumpyTypes) {
    if (type.kind == kind && size_of(type.dtype) == size) return type.dtype;
  }
  return std::nullopt;
}

std::string dtype_name(nb::handle array) { return nb::str("{}").format(array.attr("dtype")).c_str(); }

std::optional<DType> find_dtype(nb::handle array) {
  if (const std::optional<DType> dtype = builtin_dtype(as_array(array))) return dtype;
  return dtype_name(array) == name_of(DType::kBFloat16) ? std::optional(DType::kBFloat16) : std::nullopt;
}

// Anything that doesn't speak DLPack is returned as it is.
nb::object from_dlpack(nb::handle value) {
  if (PyArray_Check(value.ptr()) || !nb::hasattr(value, "__dlpack__")) return nb::borrow(value);
  return nb::module_::import_("numpy").attr("from_dlpack")(value);
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::str to_str(std::string_view name) {
  return nb::borrow<nb::str>(adopt(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "surrogateescape")));
}

nb::list to_list(const std::vector<std::string>& strings) {
  nb::list list;
  for (const std::string& string : strings) list.append(to_str(string));
  return list;
}

nb::object to_numpy_dtype(DType dtype) {
  for (const NumpyType& type : kNumpyTypes) {
    if (type.dtype == dtype) return adopt(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type.number)));
  }
  return bfloat16_dtype();
}

nb::object to_dense_array(nb::handle value) {
  if (PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(as_array(value))) return nb::borrow(value);
  const nb::object source = from_dlpack(value);
  return adopt(PyArray_CheckFromAny(source.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
}

std::optional<Tensor> view_of(nb::handle array) {
  const int rank = PyArray_NDIM(as_array(array));
  const std::optional<DType> dtype = find_dtype(array);
  if (rank > kMaxRank || !dtype) return std::nullopt;
  Shape shape = Shape::filled(rank, 0);
  std::copy_n(PyArray_DIMS(as_array(array)), rank, shape.begin());
  return Tensor::view(*dtype, shape, PyArray_DATA(as_array(array)));
}

Tensor view_of(nb::handle array, const TensorInfo& input) {
  if (std::optional<Tensor> view = view_of(array)) return *std::move(view);
  if (const int rank = PyArray_NDIM(as_array(array)); rank > kMaxRank) {
    fail(ErrorKind::kInvalidInput, "input ", in_quotes(input.name), ": expected ", input.shape.size(),
         " dimensions, got ", rank);
  }
  fail(ErrorKind::kInvalidInput, "input ", in_quotes(input.name), ": expected an array of ", input.dtype,
       ", got one of ", dtype_name(array));
}

nb::object to_target(nb::handle value, const TensorInfo& output) {
  nb::object array = from_dlpack(value);
  if (!PyArray_Check(array.ptr()) || !PyArray_ISWRITEABLE(as_array(array))) {
    fail(ErrorKind::kInvalidInput, "output ", in_quotes(output.name), ": expected a writable array, got a ",
         PyArray_Check(array.ptr()) ? "read-only one" : nb::inst_name(value).c_str());
  }
  return array;
}

void check_target(nb::handle target, std::string_view name, DType dtype, std::span<const int64_t> shape) {
  const std::span given(PyArray_DIMS(as_array(target)), PyArray_NDIM(as_array(target)));
  const auto fits = [](int64_t size, int64_t wanted) { return size == wanted || wanted == TensorInfo::kOpen; };
  if (find_dtype(target) == dtype && std::ranges::equal(given, shape, fits)) return;
  fail(ErrorKind::kInvalidInput, "output ", in_quotes(name), ": expected ", dtype, shape, ", got ", dtype_name(target),
       given);
}

void copy_into(nb::handle target, nb::handle array) {
  if (PyArray_CopyInto(as_array(target), as_array(array)) < 0) throw nb::python_error();
}

nb::object to_array(Tensor tensor) {
  std::array<npy_intp, kMaxRank> shape{};
  std::copy(tensor.shape().begin(), tensor.shape().end(), shape.begin());
  const int rank = static_cast<int>(tensor.shape().size());
  void* const data = tensor.mutable_data();
  auto* const dtype = reinterpret_cast<PyArray_Descr*>(to_numpy_dtype(tensor.dtype()).release().ptr());
  nb::object array =
      adopt(PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));

  nb::capsule owner(new Tensor(std::move(tensor)), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace tercel::python
