#include "tercel/session.h"

#include "api/diagnostics.h"
#include "api/inputs.h"
#include "api/model_impl.h"
#include "ir/interpreter.h"

namespace tercel {

struct Session::Impl {
  Model model;
  std::vector<Tensor> outputs;
};

Session::Session(const Model& model, const SessionOptions& /*options*/) : impl_(new Impl{model}) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<Tensor>& Session::run(std::span<const Tensor> inputs) {
  const ModelAccess::Impl& model = ModelAccess::of(impl_->model);
  guarded_run(model.source, [&] {
    check_inputs(model.file.graph, inputs);
    impl_->outputs = ir::interpret(model.file.graph, inputs);
  });
  return impl_->outputs;
}

Footprint footprint(const Model& /*model*/, const InputShapes& /*shapes*/) { return {}; }
std::vector<StepProfile> profile(Session& /*session*/, std::span<const Tensor> /*inputs*/) { return {}; }
std::string_view simd_target() { return "none"; }
std::string_view version() { return TERCEL_VERSION; }

}  // namespace tercel
