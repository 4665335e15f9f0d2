#include "session.h"

#include "base/check.h"
#include "gil.h"

namespace tercel::python {
namespace {

template <class Named>
std::vector<nb::str> names_of(const std::vector<Named>& infos) {
  std::vector<nb::str> names;
  names.reserve(infos.size());
  for (const Named& info : infos) names.push_back(to_str(info.name));
  return names;
}

template <class Names>
std::string listed(const Names& names) {
  std::vector<std::string> items;
  for (const nb::handle name : names) items.emplace_back(nb::repr(name).c_str());
  return items.empty() ? "none" : join(items, ", ");
}

Session open_session(const Model& model, const SessionOptions& options) {
  const ReleasedGil released;
  return Session(model, options);
}

}  // namespace

Ports::Ports(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs)
    : inputs_(inputs), input_names_(names_of(inputs)), output_names_(names_of(outputs)) {}

std::vector<nb::object> Ports::arrays_by_name(const nb::dict& inputs) const {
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

std::vector<nb::object> Ports::arrays_in_order(nb::handle inputs) const {
  std::vector<nb::object> arrays;
  arrays.reserve(input_names_.size());
  for (const nb::handle value : inputs) arrays.push_back(to_dense_array(value));
  if (arrays.size() != input_names_.size()) {
    fail(ErrorKind::kInvalidInput, "expected ", input_names_.size(),
         input_names_.size() == 1 ? " input (" : " inputs (", listed(input_names_), "), got ", arrays.size());
  }
  return arrays;
}

std::vector<nb::object> Ports::arrays_from(nb::handle inputs) const {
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

std::vector<Tensor> Ports::views_of(const std::vector<nb::object>& arrays) const {
  std::vector<Tensor> views;
  views.reserve(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) views.push_back(view_of(arrays[i], inputs_[i]));
  return views;
}

nb::dict Ports::by_name(std::vector<Tensor> results) const {
  nb::dict outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[output_names_[i]] = to_array(std::move(results[i]));
  return outputs;
}

ArraySession::ArraySession(const PythonModel& model, int threads, bool reference)
    : functions(model.functions),
      model_(static_cast<const Model&>(model)),
      main_(model_.inputs(), model_.outputs()),
      signature_names_(names_of(model_.signatures())),
      session_(open_session(model, {.threads = threads, .reference = reference})) {
  for (const Signature& signature : model_.signatures()) signatures_.emplace_back(signature.inputs, signature.outputs);
}

size_t ArraySession::find_signature(nb::handle name) const {
  for (size_t i = 0; i < signature_names_.size(); ++i) {
    if (signature_names_[i].equal(name)) return i;
  }
  fail(ErrorKind::kInvalidInput, "there is no signature ", nb::repr(name).c_str(), ": the model has ",
       listed(signature_names_));
}

template <class Use>
auto ArraySession::in_turn(const Use& use) {
  const std::thread::id self = std::this_thread::get_id();
  if (user_.load(std::memory_order_relaxed) == self) {
    fail(ErrorKind::kInvalidInput, "a custom operator can't use the session that is running it");
  }
  const ReleasedGil released;
  const std::scoped_lock lock(mutex_);
  user_.store(self, std::memory_order_relaxed);
  const auto leave = [](std::atomic<std::thread::id>* user) { user->store({}, std::memory_order_relaxed); };
  const std::unique_ptr<std::atomic<std::thread::id>, decltype(leave)> leaving(&user_, leave);
  return use();
}

nb::dict ArraySession::run(nb::handle inputs, nb::handle signature) {
  const bool is_main = signature.is_none();
  const size_t index = is_main ? 0 : find_signature(signature);
  const Ports& ports = is_main ? main_ : signatures_[index];
  const std::vector<nb::object> arrays = ports.arrays_from(inputs);
  const std::vector<Tensor> views = ports.views_of(arrays);
  return ports.by_name(
      in_turn([&] { return is_main ? session_.run(views) : session_.run(model_.signatures()[index].name, views); }));
}

void ArraySession::reset() {
  in_turn([&] { session_.reset(); });
}

}  // namespace tercel::python
