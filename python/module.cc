// The extension `tercel._core`. Its type annotations are in tercel/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/diagnostics.h"
#include "arrays.h"
#include "compat.h"
#include "custom.h"
#include "formats/operator_names.h"
#include "gil.h"
#include "nn.h"
#include "quantize.h"
#include "session.h"
#include "tercel/limits.h"
#include "tercel/tercel.h"
#include "tools.h"
#include "train.h"
#include "vision.h"

namespace tercel::python {
namespace {

using nb::literals::operator""_a;

const char* kind_name(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::kInvalidModel: return "invalid_model";
    case Error::Kind::kUnsupported: return "unsupported";
    case Error::Kind::kInvalidInput: return "invalid_input";
    case Error::Kind::kCancelled: return "cancelled";
    case Error::Kind::kLimitExceeded: break;
  }
  return "limit_exceeded";
}

void translate_error(const std::exception_ptr& thrown, void* error_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::handle type(static_cast<PyObject*>(error_type));
    const nb::object raised = type(to_str(error.what()));
    raised.attr("kind") = kind_name(error.kind());
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

void bind_error(nb::module_& module) {
  // The reference is kept for good, since the translator outlives the module's attribute.
  PyObject* const type =
      PyErr_NewExceptionWithDoc("tercel.Error",
                                "A model or an input that can't be used.\n\n"
                                "`kind` is 'invalid_model', 'unsupported', 'invalid_input', 'limit_exceeded' or "
                                "'cancelled'.",
                                nullptr, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(translate_error, type);
}

nb::tuple shape_of(const TensorInfo& info) {
  nb::list shape;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    if (info.shape[axis] != TensorInfo::kOpen) {
      shape.append(info.shape[axis]);
    } else if (info.dimension_names[axis].empty()) {
      shape.append(nb::none());
    } else {
      shape.append(to_str(info.dimension_names[axis]));
    }
  }
  return nb::tuple(shape);
}

template <class T>
nb::tuple to_tuple(const std::vector<T>& numbers) {
  nb::list list;
  for (const T number : numbers) list.append(number);
  return nb::tuple(list);
}

void bind_quantization(nb::module_& module) {
  nb::class_<Quantization>(module, "Quantization", "An integer stands for scale * (integer - zero point).")
      .def_prop_ro(
          "scales", [](const Quantization& self) { return to_tuple(self.scales); },
          "One, or one for each index of `axis`.")
      .def_prop_ro("zero_points", [](const Quantization& self) { return to_tuple(self.zero_points); })
      .def_ro("axis", &Quantization::axis)
      .def("__repr__", [](const Quantization& self) {
        return nb::str("Quantization(scales={}, zero_points={}, axis={})")
            .format(to_tuple(self.scales), to_tuple(self.zero_points), self.axis);
      });
}

nb::object quantization_of(const TensorInfo& info) {
  return info.quantization.scales.empty() ? nb::none() : nb::cast(info.quantization, nb::rv_policy::copy);
}

void bind_tensor_info(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo", "What a model declares about one of its inputs or outputs.")
      .def_prop_ro("name", [](const TensorInfo& info) { return to_str(info.name); })
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_numpy_dtype(info.dtype); })
      .def_prop_ro("shape", shape_of, "A dimension that is open until the model runs is its name, or None.")
      .def_prop_ro("quantization", quantization_of, "None unless the tensor is quantized.")
      .def("__repr__", [](const TensorInfo& info) {
        const char* const form = info.quantization.scales.empty()
                                     ? "TensorInfo(name={!r}, dtype={}, shape={})"
                                     : "TensorInfo(name={!r}, dtype={}, shape={}, quantization={})";
        return nb::str(form).format(to_str(info.name), to_str(name_of(info.dtype)), shape_of(info),
                                    quantization_of(info));
      });
}

template <class Info>
nb::list copied_list(const std::vector<Info>& infos) {
  nb::list list;
  for (const Info& info : infos) list.append(nb::cast(info, nb::rv_policy::copy));
  return list;
}

void bind_signature(nb::module_& module) {
  nb::class_<Signature>(module, "Signature", "A named way into a model, with inputs and outputs of its own.")
      .def_prop_ro("name", [](const Signature& self) { return to_str(self.name); })
      .def_prop_ro("inputs", [](const Signature& self) { return copied_list(self.inputs); })
      .def_prop_ro("outputs", [](const Signature& self) { return copied_list(self.outputs); })
      .def("__repr__", [](const Signature& self) {
        return nb::str("Signature(name={!r}, inputs={}, outputs={})")
            .format(to_str(self.name), copied_list(self.inputs), copied_list(self.outputs));
      });
}

nb::dict operator_counts(const PythonModel& model) {
  nb::dict counts;
  for (const auto& [name, count] : model.operator_counts()) counts[to_str(name)] = count;
  return counts;
}

nb::tuple reduce_model(const PythonModel& model) {
  const formats::ModelFile& file = model_file(model);
  const std::string path = file.options.path.value_or("").string();
  return nb::make_tuple(nb::module_::import_("tercel._pickling").attr("restore_model"),
                        nb::make_tuple(nb::bytes(file.contents.data.data(), file.contents.data.size()),
                                       nb::bytes(path.data(), path.size()), model.functions));
}

PythonModel restore_model(const nb::bytes& contents, const nb::bytes& path, nb::handle custom_operators) {
  nb::list functions;
  formats::ReadOptions options{.custom_operators = borrow_operators(nb::dict().type()(custom_operators), functions)};
  if (path.size() > 0) options.path = path.c_str();
  return {model_from(Bytes::copy_of({static_cast<const std::byte*>(contents.data()), contents.size()}), options),
          nb::tuple(functions)};
}

void bind_model(nb::module_& module) {
  nb::class_<PythonModel>(module, "Model",
                          "A trained network, made by `load`. It never changes, and threads may share it.",
                          traversing_functions<PythonModel>())
      .def_prop_ro("inputs", [](const PythonModel& model) { return copied_list(model.inputs()); })
      .def_prop_ro("outputs", [](const PythonModel& model) { return copied_list(model.outputs()); })
      .def_prop_ro("signatures", [](const PythonModel& model) { return copied_list(model.signatures()); })
      .def_prop_ro("format", [](const PythonModel& model) { return to_str(model.format()); })
      .def_prop_ro("operator_counts", operator_counts, "How often each operator occurs, by its format's name for it.")
      .def("__reduce__", reduce_model)
      .def("__repr__", [](const PythonModel& model) {
        return nb::str("Model(format={!r}, inputs={}, outputs={})")
            .format(to_str(model.format()), copied_list(model.inputs()), copied_list(model.outputs()));
      });
}

Model load_bytes(nb::handle source, const LoadOptions& options) {
  Py_buffer view{};
  if (PyObject_GetBuffer(source.ptr(), &view, PyBUF_SIMPLE) < 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> borrowed(&view, PyBuffer_Release);
  const ReleasedGil released;
  return Model::from_bytes({static_cast<const std::byte*>(view.buf), static_cast<size_t>(view.len)}, options);
}

Model load_path(nb::handle source, const LoadOptions& options) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded)) == 0) throw nb::python_error();
  const std::filesystem::path path = nb::steal<nb::bytes>(encoded).c_str();
  const ReleasedGil released;
  return Model::load(path, options);
}

PythonModel load(nb::handle source, nb::handle custom_operators) {
  nb::list functions;
  const LoadOptions options{borrow_operators(custom_operators, functions)};
  // NumPy's strings are buffers too.
  const bool is_bytes = PyObject_CheckBuffer(source.ptr()) != 0 && !nb::isinstance<nb::str>(source);
  // The collector never empties a tuple, so the functions last as long as any holder of it.
  return {is_bytes ? load_bytes(source, options) : load_path(source, options), nb::tuple(functions)};
}

void bind_limits(nb::module_& module) {
  const auto as_dict = [] {
    nb::dict all;
    for (const auto& [name, value] : limits()) all[to_str(name)] = value;
    return all;
  };
  module.def("limits", as_dict, "What a model or a file may ask of this process, by name.");
  module.def(
      "set_limit", [](const nb::str& name, int64_t value) { set_limit(name.c_str(), value); }, "name"_a, "value"_a,
      "Change one of the `limits`.");
}

void bind_session(nb::module_& module) {
  nb::class_<ArraySession>(module, "Session",
                           "The working memory, state and threads that run a model.\n\n"
                           "`reference=True` runs the graph as it was read, on slow and plain kernels.",
                           traversing_functions<ArraySession>())
      .def(nb::init<const PythonModel&, int, bool>(), "model"_a, nb::kw_only(), "threads"_a = 1, "reference"_a = false)
      .def("run", &ArraySession::run, nb::arg().none(), "signature"_a = nb::none(), nb::kw_only(), "out"_a = nb::none(),
           "timeout"_a = HUGE_VAL,
           nb::sig("def run(self, inputs: dict | list, /, signature: str | None = None, *, "
                   "out: dict | list | None = None, timeout: float = math.inf) -> dict[str, numpy.ndarray]"),
           "Run the model, or one of its signatures, on a dict of arrays by name, or a list of them in the model's "
           "order.\n\n"
           "Returns {name: array} in the model's order. Outputs that have an array in `out` are written into it. "
           "Calls from several threads take turns. The run is cancelled once it has taken `timeout` seconds.")
      .def("cancel", &ArraySession::cancel, "Make the run in progress, if there is one, raise soon.")
      .def("__repr__", &ArraySession::repr)
      .def("reset", &ArraySession::reset, "Give the model's variables and recurrent state their first values again.");
}

}  // namespace

NB_MODULE(_core, module) {
  import_numpy();
  bind_error(module);
  bind_quantization(module);
  bind_tensor_info(module);
  bind_signature(module);
  bind_model(module);
  bind_session(module);
  bind_limits(module);
  bind_vision(module);
  bind_quantize(module);
  bind_train(module);
  bind_compat(module);
  bind_tools(module);
  bind_nn(module);
  module.def("_restore_model", restore_model);
  module.def(
      "load", load, nb::arg().none(), nb::kw_only(), "custom_operators"_a = nb::none(),
      nb::sig(
          "def load(source: str | os.PathLike | bytes, /, *, custom_operators: dict | None = None) -> tercel.Model"),
      "Open a model of any supported format, from a path or from bytes.\n\n"
      "`custom_operators` has a function for each name. It is called with a list of arrays (None for an absent "
      "input) and a dict of attributes, and returns an array, or a list with one for each output.");
  module.def(
      "simd_target", [] { return to_str(simd_target()); }, "The instruction set that the kernels use on this CPU.");
  module.def("_operator_names", formats::operator_names);
  module.attr("__version__") = to_str(version());
  for (const char* name : {"Model", "Quantization", "Session", "Signature", "TensorInfo"})
    module.attr(name).attr("__module__") = "tercel";
}

}  // namespace tercel::python
