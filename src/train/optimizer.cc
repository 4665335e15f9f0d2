#include "train/optimizer.h"

#include <cmath>

#include "base/arithmetic.h"

namespace tercel::train {
namespace {

constexpr float kSquareDecay = 0.999F;
constexpr float kEpsilon = 1e-8F;
constexpr int64_t kPiece = 1 << 14;

// The averages for a weight without a gradient fall towards zero, where arithmetic becomes a hundred times slower.
float flushed(float x) { return std::abs(x) < 1e-30F ? 0.0F : x; }

void sgd(float* __restrict weights, float* __restrict velocities, const float* __restrict gradients, int64_t count,
         float rate, float momentum) {
  for (int64_t i = 0; i < count; ++i) {
    velocities[i] = flushed(momentum * velocities[i] + gradients[i]);
    weights[i] -= rate * velocities[i];
  }
}

// `rate` and `epsilon` hold the corrections for the averages' start at zero.
void adam(float* __restrict weights, float* __restrict velocities, float* __restrict squares,
          const float* __restrict gradients, int64_t count, float rate, float decay, float epsilon) {
  for (int64_t i = 0; i < count; ++i) {
    const float gradient = std::abs(gradients[i]) < 1e-15F ? 0.0F : gradients[i];
    velocities[i] = flushed(decay * velocities[i] + (1 - decay) * gradient);
    squares[i] = flushed(kSquareDecay * squares[i] + (1 - kSquareDecay) * gradient * gradient);
    weights[i] -= rate * velocities[i] / (std::sqrt(squares[i]) + epsilon);
  }
}

}  // namespace

void Updater::apply(std::span<Tensor> weights, std::span<const Tensor> gradients, runtime::Workers& workers) {
  const bool is_adam = optimizer.kind == Optimizer::Kind::kAdam;
  for (size_t i = velocities_.size(); i < weights.size(); ++i) {
    velocities_.emplace_back(weights[i].size());
    squares_.emplace_back(is_adam ? weights[i].size() : 0);
  }
  const auto step = static_cast<double>(++steps_);
  const double square_share = std::sqrt(1 - std::pow(kSquareDecay, step));
  const auto adam_rate =
      static_cast<float>(optimizer.learning_rate * square_share / (1 - std::pow(optimizer.momentum, step)));

  for (size_t i = 0; i < weights.size(); ++i) {
    const std::span<float> all = weights[i].mutable_values<float>();
    workers.run(divide_up(std::ssize(all), kPiece), [&](int64_t piece, int /*worker*/) {
      const int64_t first = piece * kPiece;
      const int64_t count = std::min(kPiece, std::ssize(all) - first);
      const float* const gradient = &gradients[i].values<float>()[first];
      if (!is_adam)
        return sgd(&all[first], &velocities_[i][first], gradient, count, optimizer.learning_rate, optimizer.momentum);
      adam(&all[first], &velocities_[i][first], &squares_[i][first], gradient, count, adam_rate, optimizer.momentum,
           static_cast<float>(kEpsilon * square_share));
    });
  }
}

}  // namespace tercel::train
