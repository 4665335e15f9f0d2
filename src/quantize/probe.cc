#include "quantize/probe.h"

#include "api/diagnostics.h"
#include "base/check.h"
#include "tools/compare.h"

namespace tercel::quantizer {

Model probe_model(ir::Builder&& b, const Network& network, const ValueIds& outputs,
                  std::initializer_list<Copy*> copies) {
  const formats::Entry& entry = network.file().main;
  formats::ModelFile file{.format = network.file().format};
  for (const ValueId output : outputs) b.output(text("probe_", b.graph().outputs.size()), output);
  for (Copy* copy : copies) {
    for (size_t i = 0; i < entry.state.size(); ++i) {
      b.output(text("state_", b.graph().outputs.size()),
               (*copy)[entry.graph.outputs[entry.outputs().size() + i].value]);
      file.main.state.push_back(file.initial_state.size());
      file.initial_state.push_back(network.file().initial_state[entry.state[i]]);
    }
  }
  file.main.graph = std::move(b).finish();
  return model_of("", std::move(file));
}

void Feed::run(const Model& model, std::string_view stage,
               const std::function<void(std::span<const Tensor>)>& visit) const {
  Session runner(model, session);
  for (size_t i = 0; i < samples.count; ++i) {
    const std::vector<Tensor> inputs = samples.inputs(i);
    in_context(samples.place(i), [&] { visit(runner.run(inputs)); });
    report(stage, i + 1, samples.count);
  }
}

double Feed::worst_error(const Model& model, const Model& original, std::string_view stage, double bound) const {
  Session got(model, session);
  Session want(original, session);
  double worst = 0;
  for (size_t i = 0; i < samples.count && worst <= bound; ++i) {
    const std::vector<Tensor> inputs = samples.inputs(i);
    in_context(samples.place(i), [&] {
      const std::vector<Tensor>& wanted = want.run(inputs);
      worst = std::max(worst, output_error(got.run(inputs), wanted));
    });
    report(stage, worst <= bound ? i + 1 : samples.count, samples.count);
  }
  return worst;
}

double output_error(std::span<const Tensor> got, std::span<const Tensor> want) {
  require(got.size() == want.size(), "expected ", want.size(), " outputs of the quantized model, got ", got.size());
  double worst = 0;
  for (size_t i = 0; i < want.size(); ++i) worst = std::max(worst, tools::relative_error(got[i], want[i]));
  return worst;
}

}  // namespace tercel::quantizer
