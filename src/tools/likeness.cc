#include "tools/likeness.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "base/dtype.h"
#include "base/tensor_access.h"
#include "tools/compare.h"

namespace tercel::tools {
namespace {

constexpr uint64_t kSampleSize = 512;
constexpr int kMostPermutedAxes = 5;

Shape long_axes(const Tensor& tensor) {
  Shape shape;
  for (const int64_t size : tensor.shape()) {
    if (size != 1) shape.push_back(size);
  }
  return shape;
}

// Elements of the permuted tensor, at places that depend only on how many it has.
std::vector<double> sample_of(const Tensor& tensor, const Shape& permutation) {
  const Shape shape = permute(long_axes(tensor), permutation);
  const Shape strides = permute(strides_of(long_axes(tensor)), permutation);
  std::mt19937_64 random;
  std::vector<double> sample(std::min<uint64_t>(tensor.size(), kSampleSize));
  for (size_t i = 0; i < sample.size(); ++i) {
    auto rest = static_cast<int64_t>(tensor.size() <= kSampleSize ? i : random() % tensor.size());
    int64_t offset = 0;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) offset += rest % shape[axis] * strides[axis];
    const std::byte* const element = static_cast<const std::byte*>(tensor.data()) + offset * size_of(tensor.dtype());
    convert(tensor.dtype(), element, DType::kFloat64, &sample[i], 1);
  }
  return sample;
}

double largest_finite_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : to_vector<double>(tensor)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

double correlation_of(const std::vector<double>& x, const std::vector<double>& y) {
  const double mean_x = std::reduce(x.begin(), x.end()) / static_cast<double>(x.size());
  const double mean_y = std::reduce(y.begin(), y.end()) / static_cast<double>(y.size());
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    xy += (x[i] - mean_x) * (y[i] - mean_y);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
  }
  const double correlation = xy / std::sqrt(xx * yy);
  return std::isfinite(correlation) ? correlation : 0;
}

}  // namespace

Likeness::Likeness(std::span<const Layer> a, std::span<const Layer> b) : a_(a), b_(b), arrangements_of_b_(b.size()) {
  for (const Layer& layer : a) {
    samples_of_a_.push_back(sample_of(layer.values, identity_permutation(long_axes(layer.values).rank())));
    magnitudes_of_a_.push_back(largest_finite_magnitude(layer.values));
  }
}

// The elements as they lie, which a reshape would give, and each permutation that has the other's shape.
const std::vector<Likeness::Arrangement>& Likeness::arrangements(size_t a, size_t b) {
  const Shape wanted = long_axes(a_[a].values);
  std::vector<Arrangement>& found = arrangements_of_b_[b][{wanted.begin(), wanted.end()}];
  if (!found.empty()) return found;
  const Shape shape = long_axes(b_[b].values);
  Shape permutation = identity_permutation(shape.rank());
  do {
    if (found.empty() || permute(shape, permutation) == wanted) {
      found.push_back({permutation, sample_of(b_[b].values, permutation)});
    }
  } while (shape.rank() <= kMostPermutedAxes && std::next_permutation(permutation.begin(), permutation.end()));
  return found;
}

double Likeness::error(size_t a, size_t b, const Arrangement& arrangement) const {
  Tensor values = reshaped(b_[b].values, long_axes(b_[b].values));
  if (!is_identity(arrangement.permutation)) values = transposed(values, arrangement.permutation);
  return relative_error(reshaped(values, a_[a].values.shape()), a_[a].values);
}

double Likeness::error(size_t a, size_t b) {
  double least = std::numeric_limits<double>::infinity();
  if (!have_one_size(a, b)) return least;
  for (const Arrangement& arrangement : arrangements(a, b)) least = std::min(least, error(a, b, arrangement));
  return least;
}

bool Likeness::agree(size_t a, size_t b, double tolerance) {
  const auto may_agree = [bound = tolerance * magnitudes_of_a_[a]](double x, double y) {
    return !(std::abs(x - y) > bound);
  };
  return have_one_size(a, b) && std::ranges::any_of(arrangements(a, b), [&](const Arrangement& arrangement) {
           return std::ranges::equal(samples_of_a_[a], arrangement.sample, may_agree) &&
                  error(a, b, arrangement) <= tolerance;
         });
}

double Likeness::correlation(size_t a, size_t b) {
  if (!have_one_size(a, b)) return 0;
  double best = -1;
  for (const Arrangement& arrangement : arrangements(a, b)) {
    best = std::max(best, correlation_of(samples_of_a_[a], arrangement.sample));
  }
  return best;
}

}  // namespace tercel::tools
