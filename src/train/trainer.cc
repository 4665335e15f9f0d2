#include "train/trainer.h"

#include <array>
#include <cmath>

#include "api/diagnostics.h"
#include "base/check.h"
#include "files/output_file.h"
#include "runtime/cpus.h"
#include "train/curves.h"
#include "train/job.h"
#include "train/objective.h"

namespace tercel::train {
namespace {

namespace fs = std::filesystem;

template <class Number>
void expect(bool holds, std::string_view what, const Number& got) {
  if (!holds) fail(ErrorKind::kInvalidInput, "expected ", what, ", got ", got);
}

bool is_positive(double number) { return number > 0 && std::isfinite(static_cast<float>(number)); }

void check_outputs(const fs::path& source, const fs::path& target, const fs::path& data, const fs::path& plot) {
  formats::format_for(target);
  files::check_writable(target, std::array{source, data});
  if (!plot.empty()) files::check_writable(plot, std::array{source, data});
}

data::Dataset open_data(const DataSource& source, const Model& model, const TrainOptions& options) {
  const data::Options how{
      .image = options.image, .labels = true, .targets = options.loss == TrainOptions::Loss::kMeanSquared};
  const Model single = for_single_samples(model);
  return source.arrays.empty() ? data::open(source.path, single, how)
                               : data::of_arrays("data", source.arrays, single, how);
}

}  // namespace

void check_options(const TrainOptions& options) {
  const auto refuse = [](std::string_view why) { fail(ErrorKind::kInvalidInput, why); };
  if (options.epochs) expect(*options.epochs > 0, "at least 1 epoch", *options.epochs);
  expect(options.batch > 0, "a batch of at least 1", options.batch);
  if (const auto rate = options.learning_rate) expect(is_positive(*rate), "a learning rate above 0", *rate);
  expect(options.momentum >= 0 && options.momentum < 1, "a momentum from 0 to below 1", options.momentum);
  if (const auto share = options.validation) {
    expect(*share >= 0 && *share < 1, "a validation share from 0 to below 1", *share);
  }
  if (const auto stddev = options.init_stddev) {
    expect(is_positive(*stddev), "an initial standard deviation above 0", *stddev);
    if (!options.from_scratch) refuse("an initial standard deviation is for training from scratch");
  }
  expect(options.threads >= 0, "a count of threads", options.threads);
  if (options.new_head && (options.from_scratch || !options.freeze.empty())) {
    refuse("a new head is trained alone: all other layers are frozen, and none starts from scratch");
  }
  if (!options.plot.empty()) {
    expect(options.plot.extension() == ".svg", "the extension .svg for the plot", in_quotes(options.plot.string()));
  }
}

TrainReport train_file(const fs::path& source, const fs::path& target, const DataSource& data,
                       const TrainOptions& options) {
  check_options(options);
  check_outputs(source, target, data.path, options.plot);
  const Model model = Model::load(source);
  data::Dataset dataset = open_data(data, model, options);

  TrainReport report;
  report.notes = dataset.notes;
  const int cpus = runtime::usable_cpus();
  const std::string data_name = data.arrays.empty() ? printable(data.path.string()) : "data";
  const std::string format = formats::format_for(target);
  const int threads = options.threads == 0 ? cpus : std::min(options.threads, cpus);
  const Job job{model, dataset, data_name, format, options, threads, report};
  const std::optional<formats::Written> written = options.new_head ? train_new_head(job) : train_layers(job);
  if (!written) return report;

  report.notes.insert(report.notes.end(), written->notes.begin(), written->notes.end());
  if (options.image.bgr)
    report.notes.emplace_back("the file doesn't record that it takes blue first: say so when you run it");
  files::write_file(target, written->bytes);
  report.saved = true;
  if (!options.plot.empty()) files::write_file(options.plot, curves_svg(report));
  return report;
}

}  // namespace tercel::train
