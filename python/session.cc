#include "session.h"

#include "api/diagnostics.h"
#include "base/check.h"
#include "signals.h"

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
    : inputs_(inputs), outputs_(outputs), input_names_(names_of(inputs)), output_names_(names_of(outputs)) {}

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

std::string Ports::describe_inputs() const {
  std::vector<std::string> parts;
  for (const TensorInfo& input : inputs_) parts.push_back(text(in_quotes(input.name), " ", input.dtype, input.shape));
  return parts.empty() ? "none" : join(parts, ", ");
}

std::vector<nb::object> Ports::targets_from(nb::handle out) const {
  if (out.is_none()) return {};
  nb::dict given;
  if (nb::isinstance<nb::list>(out) || nb::isinstance<nb::tuple>(out)) {
    if (nb::len(out) != outputs_.size()) {
      fail(ErrorKind::kInvalidInput, "expected an array or None for each of the outputs ", listed(output_names_),
           ", got ", nb::len(out));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) given[output_names_[i]] = out[i];
  } else if (nb::hasattr(out, "keys")) {
    given.update(out);
  } else {
    throw nb::type_error(text("out: expected a dict or a list of arrays, got ", nb::inst_name(out).c_str()).c_str());
  }
  std::vector<nb::object> targets(outputs_.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    const nb::object value = given.attr("pop")(output_names_[i], nb::none());
    if (!value.is_none()) targets[i] = to_target(value, outputs_[i]);
  }
  if (!given.empty()) {
    fail(ErrorKind::kInvalidInput, "there is no output ", listed(given.keys()), ": the model has ",
         listed(output_names_));
  }
  return targets;
}

void Ports::check_declared_shapes(const std::vector<nb::object>& targets) const {
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].is_valid()) check_target(targets[i], outputs_[i].name, outputs_[i].dtype, outputs_[i].shape);
  }
}

nb::dict Ports::by_name(std::vector<Tensor> results, const std::vector<nb::object>& targets) const {
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].is_valid()) check_target(targets[i], outputs_[i].name, results[i].dtype(), results[i].shape());
  }
  nb::dict outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const nb::object array = to_array(std::move(results[i]));
    const bool has_target = i < targets.size() && targets[i].is_valid();
    if (has_target) copy_into(targets[i], array);
    outputs[output_names_[i]] = has_target ? targets[i] : array;
  }
  return outputs;
}

ArraySession::ArraySession(const PythonModel& model, int threads, bool reference)
    : functions(model.functions),
      model_(static_cast<const Model&>(model)),
      options_{.threads = threads, .reference = reference},
      main_(model_.inputs(), model_.outputs()),
      signature_names_(names_of(model_.signatures())),
      session_(open_session(model, options_)) {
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
  if (forks_at_last_use_ != fork_count()) {
    if (!std::unique_lock(mutex_, std::try_to_lock)) {
      fail(ErrorKind::kInvalidInput, "another thread was running this session when the process forked; make a new one");
    }
    forks_at_last_use_ = fork_count();
  }
  const ReleasedGil released;
  SignalWatch watch;
  const std::scoped_lock lock(mutex_);
  user_.store(self, std::memory_order_relaxed);
  const auto leave = [](std::atomic<std::thread::id>* user) { user->store({}, std::memory_order_relaxed); };
  const std::unique_ptr<std::atomic<std::thread::id>, decltype(leave)> leaving(&user_, leave);
  return use();
}

nb::dict ArraySession::run(nb::handle inputs, nb::handle signature, nb::handle out, double timeout) {
  const bool is_main = signature.is_none();
  const size_t index = is_main ? 0 : find_signature(signature);
  const Ports& ports = is_main ? main_ : signatures_[index];
  const std::vector<nb::object> arrays = ports.arrays_from(inputs);
  const std::vector<Tensor> views = ports.views_of(arrays);
  const std::vector<nb::object> targets = ports.targets_from(out);
  // A target that doesn't fit must not cost a step of the state. Other models may not keep to their declared shapes.
  if (!model_file(model_).initial_state.empty()) ports.check_declared_shapes(targets);
  const auto run = [&] {
    session_.set_timeout(std::chrono::duration<double>(timeout));
    return is_main ? session_.run(views) : session_.run(model_.signatures()[index].name, views);
  };
  return ports.by_name(in_turn(run), targets);
}

nb::str ArraySession::repr() const {
  const std::string& source = source_of(model_);
  return to_str(text("Session(", source.empty() ? model_.format() : in_quotes(source),
                     ", inputs: ", main_.describe_inputs(), ", threads=", options_.threads,
                     options_.reference ? ", reference=True)" : ")"));
}

void ArraySession::reset() {
  in_turn([&] { session_.reset(); });
}

}  // namespace tercel::python
