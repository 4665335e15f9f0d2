#include "tercel/quantize.h"

#include <array>

#include "quantize/quantizer.h"

namespace tercel {

QuantizeReport quantize(const std::filesystem::path& source, const std::filesystem::path& target,
                        const std::filesystem::path& calibration, const QuantizeOptions& options) {
  quantizer::check_target(target, std::array{source, calibration});
  const Model model = Model::load(source);
  const data::Dataset dataset = data::open(calibration, model, {options.image});
  QuantizeReport report = quantizer::write_calibrated(model, target, dataset.samples, options);
  report.notes.insert(report.notes.begin(), dataset.notes.begin(), dataset.notes.end());
  return report;
}

QuantizeReport quantize_weights(const std::filesystem::path& source, const std::filesystem::path& target, DType type) {
  quantizer::check_target(target, std::array{source});
  return quantizer::write_weights_only(Model::load(source), target, type, nullptr, {});
}

}  // namespace tercel
