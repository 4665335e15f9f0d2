// One call of `train_file` once its files are open, and the two ways to do it.
#pragma once

#include "data/dataset.h"
#include "formats/writing/write.h"
#include "tercel/train.h"

namespace tercel::train {

struct Job {
  const Model& model;
  data::Dataset& dataset;
  const std::string& data_name;  // For messages.
  const std::string& format;     // Of the result.
  const TrainOptions& options;
  int threads;
  TrainReport& report;

  // False once the caller has asked to stop.
  bool goes_on(std::string_view stage, size_t done, size_t total, std::optional<TrainScore> score = {}) const {
    if (!report.stopped && options.progress) report.stopped = !options.progress({stage, done, total, score, report});
    return !report.stopped;
  }

  // Of one sample.
  std::vector<Shape> input_shapes() const {
    std::vector<Shape> shapes;
    for (const Tensor& input : dataset.samples.inputs(0)) shapes.emplace_back(input.shape());
    return shapes;
  }
};

// Both give nothing if they are stopped before the first update.
std::optional<formats::Written> train_layers(const Job& job);
std::optional<formats::Written> train_new_head(const Job& job);

}  // namespace tercel::train
