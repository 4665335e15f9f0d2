#include "train.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <exception>

#include "gil.h"
#include "named_arrays.h"
#include "train/trainer.h"

namespace tercel::python {
namespace {

void bind_train_options(nb::module_& module) {
  nb::enum_<TrainOptions::Loss>(module, "_TrainLoss")
      .value("cross_entropy", TrainOptions::Loss::kCrossEntropy)
      .value("mse", TrainOptions::Loss::kMeanSquared);
  nb::enum_<TrainOptions::Optimizer>(module, "_TrainOptimizer")
      .value("adam", TrainOptions::Optimizer::kAdam)
      .value("sgd", TrainOptions::Optimizer::kSgd);
  nb::class_<TrainOptions>(module, "_TrainOptions")
      .def(nb::init<>())
      .def_rw("epochs", &TrainOptions::epochs, nb::arg().none())
      .def_rw("learning_rate", &TrainOptions::learning_rate, nb::arg().none())
      .def_rw("batch", &TrainOptions::batch)
      .def_rw("optimizer", &TrainOptions::optimizer)
      .def_rw("momentum", &TrainOptions::momentum)
      .def_rw("loss", &TrainOptions::loss)
      .def_rw("seed", &TrainOptions::seed)
      .def_rw("from_scratch", &TrainOptions::from_scratch)
      .def_rw("init_stddev", &TrainOptions::init_stddev, nb::arg().none())
      .def_rw("new_head", &TrainOptions::new_head)
      .def_rw("freeze", &TrainOptions::freeze)
      .def_rw("validation", &TrainOptions::validation, nb::arg().none())
      .def_rw("image", &TrainOptions::image)
      .def_rw("threads", &TrainOptions::threads);
}

nb::object to_object(const std::optional<TrainScore>& score) {
  return score ? nb::object(nb::make_tuple(score->loss, score->accuracy)) : nb::none();
}

nb::tuple to_tuple(const TrainReport& report) {
  nb::list epochs;
  for (const TrainReport::Epoch& epoch : report.epochs) {
    epochs.append(nb::make_tuple(to_object(epoch.training), to_object(epoch.validation)));
  }
  nb::list notes;
  for (const std::string& note : report.notes) notes.append(to_str(note));
  return nb::make_tuple(epochs, report.saved_epoch, report.stopped, report.saved, notes);
}

// The data are `arrays` if there are any. A KeyboardInterrupt waits until the best model is saved.
nb::tuple train_file(const nb::bytes& source_path, const nb::bytes& target_path, const nb::bytes& data_path,
                     const nb::dict& arrays, const nb::bytes& plot_path, TrainOptions options, nb::handle progress) {
  const std::filesystem::path source = source_path.c_str();
  const std::filesystem::path target = target_path.c_str();
  options.plot = plot_path.c_str();
  nb::list owners;
  train::DataSource data;
  data.path = data_path.c_str();
  data.arrays = to_named_tensors("data", arrays, owners);

  std::exception_ptr interrupt;
  options.progress = [&](const TrainProgress& now) {
    const HeldGil held;
    try {
      if (PyErr_CheckSignals() < 0) throw nb::python_error();
      return progress.is_none() ||
             !progress(to_str(now.stage), now.done, now.total, to_object(now.score)).is(nb::bool_(false));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      interrupt = std::current_exception();
      return false;
    }
  };
  const TrainReport report = [&] {
    const ReleasedGil released;
    return train::train_file(source, target, data, options);
  }();
  if (interrupt) std::rethrow_exception(interrupt);
  return to_tuple(report);
}

}  // namespace

void bind_train(nb::module_& module) {
  bind_train_options(module);
  module.def("_train", train_file, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace tercel::python
