#include "tools/pairing.h"

#include <algorithm>
#include <optional>

#include "base/process.h"
#include "tools/likeness.h"

namespace tercel::tools {
namespace {

constexpr double kLeastCorrelation = 0.5;
// Correlations that are closer than rounding tie, and the earlier layer wins.
constexpr double kCorrelationNoise = 1e-9;
// An error that is this many times smaller in the next layers never was one.
constexpr double kHealing = 100;

using Partners = std::vector<std::optional<size_t>>;

// The nearest layers before this one that have a partner, given the same for all earlier ones.
std::set<size_t> paired_sources(const Layer& layer, const Partners& partners,
                                const std::vector<std::set<size_t>>& of_earlier) {
  std::set<size_t> found;
  for (const size_t source : layer.sources) {
    if (partners[source]) {
      found.insert(source);
    } else {
      found.insert(of_earlier[source].begin(), of_earlier[source].end());
    }
  }
  return found;
}

// For each layer, whether there are weights between it and the nearest ones before it that have a partner.
std::vector<bool> find_new_weights(std::span<const Layer> layers, const Partners& partners) {
  std::vector<bool> found;
  const auto passes_some_on = [&](size_t source) { return !partners[source] && found[source]; };
  for (const Layer& layer : layers)
    found.push_back(layer.has_weights || std::ranges::any_of(layer.sources, passes_some_on));
  return found;
}

class Pairing {
 public:
  Pairing(std::span<const Layer> a, std::span<const Layer> b, double tolerance)
      : a_(a), b_(b), tolerance_(tolerance), likeness_(a, b), of_a_(a.size()), of_b_(b.size()) {}

  // From the strongest evidence to the weakest.
  std::vector<LayerPair> find() {
    const auto agree = [&](size_t a, size_t b) { return likeness_.agree(a, b, tolerance_); };
    const auto share_name = [&](size_t a, size_t b) { return !a_[a].name.empty() && a_[a].name == b_[b].name; };
    pair_where([&](size_t a, size_t b) { return share_name(a, b) && agree(a, b); });
    pair_where(agree);
    pair_where(share_name);
    const Partners certain = of_a_;
    pair_by_correlation();
    pair_by_place();
    return without_false_guesses(certain);
  }

 private:
  void pair(size_t a, size_t b) {
    of_a_[a] = b;
    of_b_[b] = a;
  }

  template <class Condition>
  void pair_where(const Condition& condition) {
    for (size_t a = 0; a < a_.size(); ++a) {
      Interrupter::poll();
      for (size_t b = 0; b < b_.size() && !of_a_[a]; ++b) {
        if (!of_b_[b] && condition(a, b)) pair(a, b);
      }
    }
  }

  // Those that are each other's best.
  void pair_by_correlation() {
    struct Best {
      double correlation = kLeastCorrelation;
      std::optional<size_t> layer;

      void offer(double other_correlation, size_t other) {
        if (other_correlation > correlation + kCorrelationNoise) *this = {other_correlation, other};
      }
    };
    std::vector<Best> for_a(a_.size());
    std::vector<Best> for_b(b_.size());
    for (size_t a = 0; a < a_.size(); ++a) {
      Interrupter::poll();
      for (size_t b = 0; b < b_.size() && !of_a_[a]; ++b) {
        const double correlation = of_b_[b] ? 0 : likeness_.correlation(a, b);
        for_a[a].offer(correlation, b);
        for_b[b].offer(correlation, a);
      }
    }
    pair_where([&](size_t a, size_t b) { return for_a[a].layer == b && for_b[b].layer == a; });
  }

  // A layer whose weights are wholly different resembles nothing, but has its counterpart's size and sources.
  void pair_by_place() {
    std::vector<std::set<size_t>> above_a;
    std::vector<std::set<size_t>> above_b;
    for (size_t a = 0; a < a_.size(); ++a) {
      Interrupter::poll();
      above_a.push_back(paired_sources(a_[a], of_a_, above_a));
      std::set<size_t> wanted;
      for (const size_t source : above_a[a]) wanted.insert(of_a_[source].value_or(0));
      for (size_t b = 0; b < b_.size() && !of_a_[a]; ++b) {
        if (b == above_b.size()) above_b.push_back(paired_sources(b_[b], of_b_, above_b));
        if (of_b_[b] || !likeness_.have_one_size(a, b) || above_b[b] != wanted) continue;
        pair(a, b);
        above_b.resize(b + 1);
      }
    }
  }

  // Two models may reach one result by different steps, such as a bias before a scale or after it. Such steps are
  // alike without being counterparts, and show by an error that the layers after them don't have. But where
  // both have weights, these do differ, even if a saturated function hides it.
  std::vector<LayerPair> without_false_guesses(const Partners& certain) {
    constexpr double kNoPairs = -1;
    std::vector<double> error_below(a_.size(), kNoPairs);
    const std::vector<bool> weights_a = find_new_weights(a_, of_a_);
    const std::vector<bool> weights_b = find_new_weights(b_, of_b_);
    std::vector<LayerPair> pairs;
    for (size_t a = a_.size(); a-- > 0;) {
      Interrupter::poll();
      double passed_on = error_below[a];
      if (const std::optional<size_t> b = of_a_[a]) {
        const double error = likeness_.error(a, *b);
        const bool heals = passed_on != kNoPairs && passed_on <= tolerance_ && passed_on * kHealing < error;
        if (certain[a] || !heals || (weights_a[a] && weights_b[*b])) {
          pairs.push_back({a, *b, error});
          passed_on = error;
        }
      }
      for (const size_t source : a_[a].sources) error_below[source] = std::max(error_below[source], passed_on);
    }
    return {pairs.rbegin(), pairs.rend()};
  }

  std::span<const Layer> a_;
  std::span<const Layer> b_;
  double tolerance_;
  Likeness likeness_;
  Partners of_a_;
  Partners of_b_;
};

}  // namespace

std::vector<LayerPair> pair_layers(std::span<const Layer> a, std::span<const Layer> b, double tolerance) {
  return Pairing(a, b, tolerance).find();
}

}  // namespace tercel::tools
