#include "tools.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "api/diagnostics.h"
#include "arrays.h"
#include "session.h"
#include "signals.h"
#include "tercel/convert.h"
#include "tercel/draw.h"
#include "tools/diff.h"

namespace tercel::python {
namespace {

using nb::literals::operator""_a;
using SignatureName = std::optional<std::string>;

// Arrays from Python as the inputs of a model. The tensors are views of them.
struct Inputs {
  std::vector<nb::object> arrays;
  std::vector<Tensor> tensors;

  Inputs() = default;
  Inputs(const Model& model, nb::handle given) {
    const Ports ports(model.inputs(), model.outputs());
    arrays = ports.arrays_from(given);
    tensors = ports.views_of(arrays);
  }
};

template <class Work>
auto interruptibly(const Work& work) {
  const ReleasedGil released;
  const SignalWatch watch;
  return work();
}

nb::tuple to_tuple(const TensorPair& pair) {
  return nb::make_tuple(to_str(pair.name_a), to_str(pair.name_b), to_str(pair.operator_a), to_str(pair.operator_b),
                        pair.error);
}

nb::list pair_list(const std::vector<TensorPair>& pairs) {
  nb::list list;
  for (const TensorPair& pair : pairs) list.append(to_tuple(pair));
  return list;
}

nb::tuple convert_file(const nb::bytes& source, const nb::bytes& target, nb::handle given,
                       std::optional<bool> channels_last, const SignatureName& signature, bool expose_state) {
  const std::filesystem::path from = source.c_str();
  const std::filesystem::path to = target.c_str();
  const Channels channels = !channels_last ? Channels::kAsTheyAre : *channels_last ? Channels::kLast : Channels::kFirst;
  // A model that Tercel can't run may still be converted, so it is only opened here if there are inputs to fit.
  const auto open = [&] { return signature ? with_signature(Model::load(from), *signature) : Model::load(from); };
  const Inputs inputs = given.is_none() ? Inputs() : Inputs(interruptibly(open), given);
  const Conversion done = interruptibly([&] {
    return convert(from, to, {inputs.tensors, channels, signature, expose_state});
  });
  return nb::make_tuple(done.difference, to_list(done.notes));
}

nb::tuple diff_files(const nb::bytes& path_a, const nb::bytes& path_b, nb::handle given, double tolerance,
                     const SignatureName& signature) {
  const auto [a, b] = interruptibly([&, first = path_a.c_str(), second = path_b.c_str()] {
    std::pair<Model, Model> models{Model::load(first), Model::load(second)};
    if (signature) tools::select_signature(models.first, models.second, *signature);
    return models;
  });
  const Inputs inputs = given.is_none() ? Inputs() : Inputs(a, given);
  const Difference found = interruptibly([&, &first = a, &second = b] {
    return tools::diff(first, second, {inputs.tensors, tolerance}, tools::Depth::kLayers);
  });
  return nb::make_tuple(found.same, pair_list(found.outputs), pair_list(found.layers),
                        found.first_divergence ? nb::object(to_tuple(*found.first_divergence)) : nb::none(),
                        to_list(found.notes));
}

void draw_file(const nb::bytes& model, const nb::bytes& picture) {
  interruptibly([from = model.c_str(), to = picture.c_str()] { draw_graph(from, to); });
}

}  // namespace

void bind_tools(nb::module_& module) {
  module.def("_convert", convert_file, "source"_a, "target"_a, "inputs"_a.none(), "channels_last"_a.none(),
             "signature"_a.none(), "expose_state"_a);
  module.def("_diff", diff_files, "a"_a, "b"_a, "inputs"_a.none(), "tolerance"_a, "signature"_a.none());
  module.def("_draw_graph", draw_file, "model"_a, "picture"_a);
}

}  // namespace tercel::python
