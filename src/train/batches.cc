#include "train/batches.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <numeric>

#include "base/check.h"

namespace tercel::train {
namespace {

constexpr double kDefaultShare = 0.1;
// For quicker samples, threads that wait for the next batch take more from the learner's than they save.
constexpr std::chrono::microseconds kSlowSample{500};

data::Samples subset(const data::Samples& all, std::vector<size_t> chosen) {
  const auto indices = std::make_shared<const std::vector<size_t>>(std::move(chosen));
  const auto through = [&](const auto& function) {
    return [indices, function](size_t i) { return function((*indices)[i]); };
  };
  data::Samples part;
  part.count = indices->size();
  part.inputs = through(all.inputs);
  part.place = through(all.place);
  if (all.targets) part.targets = through(all.targets);
  if (!all.labels.empty()) {
    for (const size_t index : *indices) part.labels.push_back(all.labels[index]);
  }
  return part;
}

}  // namespace

Split split(const data::Dataset& dataset, std::optional<double> share, Random& random) {
  const data::Samples& all = dataset.samples;
  if (!share && dataset.test) return {all, *dataset.test};
  std::vector<size_t> order(all.count);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  std::map<int32_t, std::vector<size_t>> classes;
  for (const size_t index : order) classes[all.labels.empty() ? 0 : all.labels[index]].push_back(index);

  std::vector<size_t> kept;
  std::vector<size_t> held;
  for (const auto& [label, members] : classes) {
    const auto seen = static_cast<double>(kept.size() + held.size() + members.size());
    const auto due = static_cast<size_t>(std::lround(share.value_or(kDefaultShare) * seen)) - held.size();
    const auto border = members.begin() + static_cast<ptrdiff_t>(std::min(due, members.size() - 1));
    held.insert(held.end(), members.begin(), border);
    kept.insert(kept.end(), border, members.end());
  }
  return {subset(all, std::move(kept)), subset(all, std::move(held))};
}

Batcher::Batcher(const data::Samples& samples, Loss loss, int64_t width, int threads)
    : loss_(loss), width_(width), threads_(threads), first_(samples.inputs(0)), first_place_(samples.place(0)) {
  targets_of(samples, std::array<size_t, 1>{0});  // So that a misfit is named before training starts.
}

Batch Batcher::operator()(const data::Samples& samples, std::span<const size_t> indices) {
  Batch batch;
  batch.targets = targets_of(samples, indices);
  for (const Tensor& input : first_) {
    Shape shape = input.shape();
    if (indices.size() > 1) shape[0] = std::ssize(indices);
    batch.inputs.emplace_back(input.dtype(), shape);
  }
  const auto load = [&](int64_t row, int /*worker*/) {
    const std::vector<Tensor> inputs = samples.inputs(indices[row]);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (Shape(inputs[i].shape()) != first_[i].shape()) {
        fail(ErrorKind::kInvalidInput, samples.place(indices[row]), ": expected the shape ", first_[i].shape(), " of ",
             first_place_, ", got ", inputs[i].shape(), "; give one size for all images");
      }
      const size_t size = inputs[i].byte_size();
      std::memcpy(static_cast<std::byte*>(batch.inputs[i].mutable_data()) + row * size, inputs[i].data(), size);
    }
  };
  if (workers_) {
    workers_->run(std::ssize(indices), load);
    return batch;
  }
  auto quickest = std::chrono::steady_clock::duration::max();
  for (int64_t row = 0; row < std::ssize(indices); ++row) {
    const auto start = std::chrono::steady_clock::now();
    load(row, 0);
    quickest = std::min(quickest, std::chrono::steady_clock::now() - start);
  }
  if (quickest > kSlowSample) workers_.emplace(threads_);
  return batch;
}

Tensor Batcher::targets_of(const data::Samples& samples, std::span<const size_t> indices) const {
  if (loss_ == Loss::kCrossEntropy) {
    std::vector<int32_t> labels;
    for (const size_t index : indices) labels.push_back(samples.labels[index]);
    return Tensor::of({std::ssize(labels)}, labels);
  }
  Tensor targets(DType::kFloat32, {std::ssize(indices), width_});
  float* row = targets.mutable_values<float>().data();
  for (const size_t index : indices) {
    if (samples.targets) {
      const std::vector<float> numbers = samples.targets(index);
      if (std::ssize(numbers) != width_) {
        fail(ErrorKind::kInvalidInput, samples.place(index), ": expected ", width_,
             " targets, one for each element of the output, got ", numbers.size());
      }
      std::ranges::copy(numbers, row);
    } else if (width_ == 1) {
      *row = static_cast<float>(samples.labels[index]);
    } else {
      row[samples.labels[index]] = 1;
    }
    row += width_;
  }
  return targets;
}

}  // namespace tercel::train
