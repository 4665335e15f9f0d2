// Samples on their way to a learner: split, and stacked a batch at a time.
#pragma once

#include "data/dataset.h"
#include "runtime/workers.h"
#include "train/learner.h"
#include "train/random.h"

namespace tercel::train {

struct Split {
  data::Samples training;
  data::Samples validation;  // Its count may be 0.
};

// Holds out `share` of each class, but never its last sample. Without one: the data's own test split, or else a tenth.
Split split(const data::Dataset& dataset, std::optional<double> share, Random& random);

struct Batch {
  std::vector<Tensor> inputs;
  Tensor targets;
};

class Batcher {
 public:
  // For a network with `width` outputs a sample. All samples must have the shapes of the first of these.
  Batcher(const data::Samples& samples, Loss loss, int64_t width, int threads);

  Batch operator()(const data::Samples& samples, std::span<const size_t> indices);

 private:
  Tensor targets_of(const data::Samples& samples, std::span<const size_t> indices) const;

  Loss loss_;
  int64_t width_;
  int threads_;
  std::vector<Tensor> first_;
  std::string first_place_;
  std::optional<runtime::Workers> workers_;  // Only once samples prove slow to make.
};

}  // namespace tercel::train
