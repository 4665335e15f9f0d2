#include "tercel/session.h"

#include <chrono>

#include "api/diagnostics.h"
#include "api/inputs.h"
#include "api/model_impl.h"
#include "ir/interpreter.h"
#include "kernels/target.h"

namespace tercel {
namespace {

constexpr int kMaxThreads = 1024;

// Adds each node to the profile, with the time since the one before.
ir::NodeObserver timer_for(const ir::Graph& graph, runtime::Profile& profile) {
  using Clock = std::chrono::steady_clock;
  return [&, start = Clock::now()](const ir::Node& node, const ir::Operands& in,
                                   const std::vector<Tensor>& results) mutable {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const ir::TensorType type = ir::type_of(results[0]);
    profile.push_back({"reference " + node.op.describe(), printable(graph[node.output()].name), to_text(type),
                       node.op.multiply_adds(in, type), elapsed.count()});
    start = Clock::now();
  };
}

}  // namespace

struct Session::Impl {
  Model model;
  std::optional<runtime::Executor> executor;  // None for the reference kernels.
  std::vector<Tensor> reference_outputs;

  Impl(Model source_model, const SessionOptions& options) : model(std::move(source_model)) {
    if (options.threads < 1 || options.threads > kMaxThreads) {
      fail(ErrorKind::kInvalidInput, "expected 1 to ", kMaxThreads, " threads, got ", options.threads);
    }
    if (options.reference) return;
    kernels::active_target();  // A wrong TERCEL_SIMD is reported here, whichever kernels the model needs.
    const ModelAccess::Impl& shared = ModelAccess::of(model);
    guarded(shared.source, [&] { executor.emplace(shared.prepared(), options.threads); });
  }

  const std::vector<Tensor>& run(std::span<const Tensor> inputs, runtime::Profile* profile) {
    const ModelAccess::Impl& shared = ModelAccess::of(model);
    const ir::Graph& graph = shared.file.graph;
    return guarded_run(shared.source, [&]() -> const std::vector<Tensor>& {
      check_inputs(graph, inputs);
      if (executor) return executor->run(inputs, profile);
      return reference_outputs =
                 ir::interpret(graph, inputs, profile != nullptr ? timer_for(graph, *profile) : nullptr);
    });
  }
};

struct SessionAccess {
  static Session::Impl& of(Session& session) {
    if (!session.impl_) fail(ErrorKind::kInvalidInput, "the session has been moved from");
    return *session.impl_;
  }
};

Session::Session(const Model& model, const SessionOptions& options) : impl_(std::make_unique<Impl>(model, options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<Tensor>& Session::run(std::span<const Tensor> inputs) {
  return SessionAccess::of(*this).run(inputs, nullptr);
}

std::vector<StepProfile> profile(Session& session, std::span<const Tensor> inputs) {
  runtime::Profile steps;
  SessionAccess::of(session).run(inputs, &steps);
  return steps;
}

std::string_view simd_target() { return name_of(kernels::active_target()); }
std::string_view version() { return TERCEL_VERSION; }

}  // namespace tercel
