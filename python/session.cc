#include "session.h"

#include "base/check.h"

namespace tercel::python {
namespace {

std::vector<nb::str> names_of(const std::vector<TensorInfo>& infos) {
  std::vector<nb::str> names;
  names.reserve(infos.size());
  for (const TensorInfo& info : infos) names.push_back(to_str(info.name));
  return names;
}

template <class Names>
std::string listed(const Names& names) {
  std::vector<std::string> items;
  for (const nb::handle name : names) items.emplace_back(nb::repr(name).c_str());
  return items.empty() ? "none" : join(items, ", ");
}

Session open_session(const Model& model, const SessionOptions& options) {
  const nb::gil_scoped_release released;
  return Session(model, options);
}

}  // namespace

ArraySession::ArraySession(const Model& model, int threads, bool reference)
    : model_(model),
      input_names_(names_of(model.inputs())),
      output_names_(names_of(model.outputs())),
      session_(open_session(model, {.threads = threads, .reference = reference})) {}

std::vector<nb::object> ArraySession::arrays_by_name(const nb::dict& inputs) const {
  std::vector<nb::object> arrays;
  arrays.reserve(input_names_.size());
  for (const nb::str& name : input_names_) {
    const nb::object value = nb::borrow(PyDict_GetItem(inputs.ptr(), name.ptr()));
    if (value.is_valid()) arrays.push_back(to_dense_array(value));
  }
  if (arrays.size() != input_names_.size() || arrays.size() != inputs.size()) {
    fail(ErrorKind::kInvalidInput, "wrong input names: expected ", listed(input_names_), "; got ",
         listed(inputs.keys()));
  }
  return arrays;
}

std::vector<nb::object> ArraySession::arrays_in_order(nb::handle inputs) const {
  std::vector<nb::object> arrays;
  arrays.reserve(input_names_.size());
  for (const nb::handle value : inputs) arrays.push_back(to_dense_array(value));
  if (arrays.size() != input_names_.size()) {
    fail(ErrorKind::kInvalidInput, "expected ", input_names_.size(),
         input_names_.size() == 1 ? " input (" : " inputs (", listed(input_names_), "), got ", arrays.size());
  }
  return arrays;
}

std::vector<nb::object> ArraySession::arrays_from(nb::handle inputs) const {
  if (nb::isinstance<nb::dict>(inputs)) return arrays_by_name(nb::borrow<nb::dict>(inputs));
  if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) return arrays_in_order(inputs);
  if (nb::isinstance(inputs, nb::module_::import_("collections.abc").attr("Mapping"))) {
    nb::dict copy;
    copy.update(inputs);
    return arrays_by_name(copy);
  }
  // A bare array is refused, because iterating over it would pass its rows as the inputs.
  const std::string message = text("expected a dict or a list of arrays, got ", nb::inst_name(inputs).c_str());
  throw nb::type_error(message.c_str());
}

nb::dict ArraySession::run(nb::handle inputs) {
  const std::vector<nb::object> arrays = arrays_from(inputs);
  std::vector<Tensor> views;
  views.reserve(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) views.push_back(view_of(arrays[i], model_.inputs()[i]));

  std::vector<Tensor> results;
  {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    results = session_.run(views);
  }

  nb::dict outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[output_names_[i]] = to_array(std::move(results[i]));
  return outputs;
}

void ArraySession::reset() {
  const nb::gil_scoped_release released;
  const std::scoped_lock lock(mutex_);
  session_.reset();
}

}  // namespace tercel::python
