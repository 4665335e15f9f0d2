#include "quantize/search.h"

#include <algorithm>
#include <set>

#include "api/diagnostics.h"

namespace tercel::quantizer {
namespace {

// The ranking runs a model for each layer, and needs only an order.
constexpr size_t kRankingSamples = 16;

}  // namespace

std::vector<size_t> rank_by_harm(const Network& network, const Calibration& calibration, const Feed& feed) {
  const size_t count = std::min(feed.samples.count, kRankingSamples);
  std::vector<std::vector<Tensor>> inputs;
  std::vector<std::vector<Tensor>> wanted;
  Session exact(model_of("", network.file()), feed.session);
  for (size_t i = 0; i < count; ++i) {
    wanted.push_back(exact.run(inputs.emplace_back(feed.samples.inputs(i * feed.samples.count / count))));
  }

  std::vector<size_t> ranked;
  for (size_t i = 0; i < network.layers().size(); ++i) {
    if (calibration.usable[i] && network.layers()[i].kind != Layer::Kind::kMove) ranked.push_back(i);
  }
  std::vector<double> harms(network.layers().size());
  size_t done = 0;
  for (const size_t layer : ranked) {
    Selection alone(harms.size());
    alone[layer] = true;
    const ir::Graph graph = quantized_graph(network, make_scheme(network, calibration, alone));
    Session session(model_of("", network.with_graph(graph)), feed.session);
    for (size_t i = 0; i < count; ++i) harms[layer] += output_error(session.run(inputs[i]), wanted[i]);
    feed.report("ranking layers", ++done, ranked.size());
  }
  std::ranges::stable_sort(ranked, [&](size_t a, size_t b) { return harms[a] > harms[b]; });
  return ranked;
}

std::optional<Selection> leave_in_float(const Network& network, const Selection& usable, std::span<const size_t> ranked,
                                        const std::function<bool(const Selection&)>& holds) {
  std::optional<Selection> best;
  std::set<Selection> failed = {usable};
  const auto accepts = [&](const Selection& allowed) {
    const Selection integer = network.between_products(allowed);
    if (integer == best || !network.has_product(integer)) return true;
    if (failed.contains(integer) || !holds(integer)) {
      failed.insert(integer);
      return false;
    }
    best = integer;
    return true;
  };
  const auto without_first = [&](size_t count) {
    Selection allowed = usable;
    for (const size_t layer : ranked.first(count)) allowed[layer] = false;
    return allowed;
  };

  size_t too_few = 0;
  size_t enough = ranked.size();
  while (too_few + 1 < enough) {
    const size_t middle = (too_few + enough) / 2;
    (accepts(without_first(middle)) ? enough : too_few) = middle;
  }
  // Harms don't simply add up, so some of those may not be needed.
  Selection allowed = without_first(enough);
  for (size_t i = enough; i-- > 0;) {
    allowed[ranked[i]] = true;
    allowed[ranked[i]] = accepts(allowed);
  }
  return best;
}

}  // namespace tercel::quantizer
