// How alike the layers of two models are, whatever the order of their axes.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/shape.h"
#include "tools/layers.h"

namespace tercel::tools {

// Its arguments index the two lists. Most questions are answered from a sample of the elements, since there is one for
// every two layers of the same size.
class Likeness {
 public:
  Likeness(std::span<const Layer> a, std::span<const Layer> b);

  bool have_one_size(size_t a, size_t b) const { return a_[a].values.size() == b_[b].values.size(); }
  // The relative error, in the order of axes that fits best. Infinite for different sizes.
  double error(size_t a, size_t b);
  bool agree(size_t a, size_t b, double tolerance);
  // From -1 to 1, and 0 where it has no meaning.
  double correlation(size_t a, size_t b);

 private:
  using Sample = std::vector<double>;
  // A layer of the second model with its axes permuted, not counting those of size 1.
  struct Arrangement {
    Shape permutation;
    Sample sample;
  };

  const std::vector<Arrangement>& arrangements(size_t a, size_t b);
  double error(size_t a, size_t b, const Arrangement& arrangement) const;

  std::span<const Layer> a_;
  std::span<const Layer> b_;
  std::vector<Sample> samples_of_a_;
  std::vector<double> magnitudes_of_a_;
  std::vector<std::map<std::vector<int64_t>, std::vector<Arrangement>>> arrangements_of_b_;  // By the shape to match.
};

}  // namespace tercel::tools
