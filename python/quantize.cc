#include "quantize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "gil.h"
#include "named_arrays.h"
#include "quantize/quantizer.h"
#include "signals.h"

namespace tercel::python {
namespace {

void bind_quantize_options(nb::module_& module) {
  nb::enum_<Ranges>(module, "_Ranges")
      .value("minmax", Ranges::kMinMax)
      .value("percentile", Ranges::kPercentile)
      .value("mse", Ranges::kMse);
  nb::class_<QuantizeOptions>(module, "_QuantizeOptions")
      .def(nb::init<>())
      .def_rw("ranges", &QuantizeOptions::ranges)
      .def_rw("bias_correction", &QuantizeOptions::bias_correction)
      .def_rw("max_error", &QuantizeOptions::max_error, nb::arg().none())
      .def_rw("image", &QuantizeOptions::image)
      .def_rw("threads", &QuantizeOptions::threads);
}

nb::tuple to_tuple(const QuantizeReport& report) {
  nb::list layers;
  for (const QuantizeReport::Layer& layer : report.layers) {
    layers.append(nb::make_tuple(to_str(layer.name), to_str(layer.operation), layer.is_integer, layer.own_error,
                                 layer.accumulated_error));
  }
  nb::list notes;
  for (const std::string& note : report.notes) notes.append(to_str(note));
  return nb::make_tuple(report.error, layers, notes);
}

// The data are `arrays` if there are any, or else at `data_path` unless that is empty.
nb::tuple quantize_file(const nb::bytes& source_path, const nb::bytes& target_path, const nb::bytes& data_path,
                        const nb::dict& arrays, const std::string& weights_only, QuantizeOptions options,
                        nb::handle progress) {
  const std::filesystem::path source = source_path.c_str();
  const std::filesystem::path target = target_path.c_str();
  const std::filesystem::path calibration = data_path.c_str();
  nb::list owners;
  const std::vector<files::NamedTensor> tensors = to_named_tensors("calibration", arrays, owners);
  if (!progress.is_none()) {
    options.progress = [progress](std::string_view stage, size_t done, size_t total) {
      const HeldGil held;
      progress(to_str(stage), done, total);
    };
  }
  return to_tuple([&] {
    const ReleasedGil released;
    const SignalWatch watch;
    quantizer::check_target(target, std::array{source, calibration});
    const Model model = Model::load(source);
    data::Dataset dataset;
    if (!tensors.empty()) dataset = data::of_arrays("calibration", tensors, model, {options.image});
    if (!calibration.empty()) dataset = data::open(calibration, model, {options.image});
    const data::Samples* const samples = dataset.samples.count > 0 ? &dataset.samples : nullptr;
    const DType type = weights_only == "int8" ? DType::kInt8 : DType::kFloat16;
    QuantizeReport report = weights_only.empty() ? quantizer::write_calibrated(model, target, dataset.samples, options)
                                                 : quantizer::write_weights_only(model, target, type, samples, options);
    report.notes.insert(report.notes.begin(), dataset.notes.begin(), dataset.notes.end());
    return report;
  }());
}

}  // namespace

void bind_quantize(nb::module_& module) {
  bind_quantize_options(module);
  module.def("_quantize", quantize_file, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
}

}  // namespace tercel::python
