#include "nn.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/model_impl.h"
#include "arrays.h"
#include "base/tensor_access.h"
#include "custom.h"
#include "gil.h"
#include "network.h"
#include "trainer.h"

namespace tercel::python {
namespace {

// Signals wait until it is done, so that a step updates all weights or none.
template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return guarded("", work);
}

// Views of arrays, which it keeps.
class Views {
 public:
  Tensor of(nb::handle value, std::string_view what) {
    const nb::object& array = arrays_.emplace_back(to_dense_array(value));
    if (std::optional<Tensor> view = view_of(array)) return *std::move(view);
    fail(ErrorKind::kInvalidInput, what, ": expected an array of numbers with at most ", kMaxRank, " dimensions");
  }

 private:
  std::vector<nb::object> arrays_;
};

// Views of the arrays of one call.
struct Batch {
  Views views;
  std::vector<Tensor> inputs;
  Tensor targets;

  Batch(const nb::list& x, nb::handle y) : targets(views.of(y, "y")) {
    for (const nb::handle input : x) inputs.push_back(views.of(input, "x"));
  }
};

std::pair<double, int64_t> to_pair(const train::Score& score) { return {score.loss, score.correct}; }

void bind_trainer(nb::module_& module) {
  nb::class_<Trainer>(module, "_Trainer")
      .def(
          "__init__",
          [](Trainer* self, Network& network, bool classifies, bool is_adam, float momentum, int threads) {
            using Kind = train::Optimizer::Kind;
            const train::Loss loss = classifies ? train::Loss::kCrossEntropy : train::Loss::kMeanSquared;
            const train::Optimizer optimizer{.kind = is_adam ? Kind::kAdam : Kind::kSgd, .momentum = momentum};
            without_gil([&] { new (self) Trainer(network, loss, optimizer, threads); });
          },
          nb::keep_alive<1, 2>())
      .def("step",
           [](Trainer& self, const nb::list& x, nb::handle y, float learning_rate) {
             const Batch batch(x, y);
             return to_pair(without_gil([&] { return self.step(batch.inputs, batch.targets, learning_rate); }));
           })
      .def("score",
           [](Trainer& self, const nb::list& x, nb::handle y) {
             const Batch batch(x, y);
             return to_pair(without_gil([&] { return self.score(batch.inputs, batch.targets); }));
           })
      .def("gradients", [](Trainer& self, const nb::list& x, nb::handle y) {
        const Batch batch(x, y);
        nb::list arrays;
        for (Tensor& gradient : without_gil([&] { return self.gradients(batch.inputs, batch.targets); })) {
          arrays.append(to_array(std::move(gradient)));
        }
        return arrays;
      });
}

nb::list input_names(const Network& network) {
  nb::list names;
  for (const ir::Port& port : network.graph().inputs) names.append(to_str(port.name));
  return names;
}

void bind_network(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<Network>(module, "_Network")
      .def(nb::init<uint64_t, std::optional<double>>(), nb::arg(), nb::arg().none())
      .def("__init__", [](Network* self, const PythonModel& model) { without_gil([&] { new (self) Network(model); }); })
      .def("input", &Network::input)
      .def("conv", &Network::conv, released)
      .def("pool", &Network::pool)
      .def("dense", &Network::dense, released)
      .def("flatten", &Network::flatten)
      .def("activation", &Network::activation)
      .def("add", &Network::add)
      .def("sample_shape", &Network::sample_shape)
      .def("finish", &Network::finish)
      .def("input_names", input_names)
      .def("names", [](const Network& self) { return to_list(self.names()); })
      .def("weight", [](const Network& self, size_t index) { return to_array(copy_of(self.weight(index))); })
      .def(
          "set_weight",
          [](Network& self, size_t index, nb::handle values) {
            Views views;
            self.set_weight(index, views.of(values, self.names().at(index)));
          },
          nb::arg(), nb::arg().none())
      .def(
          "save",
          [](const Network& self, const nb::bytes& path, std::optional<int64_t> batch,
             std::optional<bool> channels_last) {
            return to_list(without_gil([&, target = path.c_str()] { return self.save(target, batch, channels_last); }));
          },
          nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace

void bind_nn(nb::module_& module) {
  bind_network(module);
  bind_trainer(module);
}

}  // namespace tercel::python
