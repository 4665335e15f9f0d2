#include "tercel/session.h"

#include <chrono>

#include "api/diagnostics.h"
#include "api/inputs.h"
#include "api/model_impl.h"
#include "ir/interpreter.h"
#include "kernels/target.h"
#include "runtime/executor.h"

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

const formats::Entry& find_signature(const formats::ModelFile& file, std::string_view name) {
  const auto found = std::ranges::find(file.signatures, name, &formats::Entry::name);
  if (found != file.signatures.end()) return *found;
  std::vector<std::string> names;
  for (const formats::Entry& entry : file.signatures) names.push_back(in_quotes(entry.name));
  fail(ErrorKind::kInvalidInput, "there is no signature ", in_quotes(name), ": the model has ",
       names.empty() ? "none" : join(names, ", "));
}

}  // namespace

struct Session::Impl {
  Model model;
  const ModelAccess::Impl& shared = ModelAccess::of(model);
  std::optional<runtime::Executor> executor;  // None for the reference kernels.
  ir::GraphPtr main;
  std::vector<Tensor> state = shared.file.initial_state;
  std::vector<Tensor> operands;
  std::vector<Tensor> outputs;

  Impl(Model source_model, const SessionOptions& options) : model(std::move(source_model)) {
    if (options.threads < 1 || options.threads > kMaxThreads) {
      fail(ErrorKind::kInvalidInput, "expected 1 to ", kMaxThreads, " threads, got ", options.threads);
    }
    if (options.reference) return;
    kernels::active_target();  // A wrong TERCEL_SIMD is reported here, whichever kernels the model needs.
    main = guarded(shared.source, [&] { return shared.optimized(shared.file.main); });
    executor.emplace(shared.weights, options.threads);
  }

  const std::vector<Tensor>& run(const formats::Entry& entry, std::span<const Tensor> inputs,
                                 runtime::Profile* profile) {
    guarded_run(shared.source, [&] {
      check_inputs(entry.graph, entry.inputs(), inputs);
      // The inputs may be the last outputs themselves.
      operands.assign(inputs.begin(), inputs.end());
      outputs.clear();
      for (const size_t index : entry.state) operands.push_back(state[index]);
      try {
        run_operands(entry, profile);
      } catch (...) {
        operands.clear();
        throw;
      }
      operands.clear();
    });
    for (size_t i = entry.state.size(); i-- > 0; outputs.pop_back()) state[entry.state[i]] = std::move(outputs.back());
    return outputs;
  }

  void run_operands(const formats::Entry& entry, runtime::Profile* profile) {
    if (executor) {
      outputs = executor->run(&entry == &shared.file.main ? main : shared.optimized(entry), operands, profile);
    } else {
      outputs = ir::interpret(entry.graph, operands, profile != nullptr ? timer_for(entry.graph, *profile) : nullptr);
    }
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
  Impl& impl = SessionAccess::of(*this);
  return impl.run(impl.shared.file.main, inputs, nullptr);
}

const std::vector<Tensor>& Session::run(std::string_view signature, std::span<const Tensor> inputs) {
  Impl& impl = SessionAccess::of(*this);
  const formats::Entry* const entry =
      guarded(impl.shared.source, [&] { return &find_signature(impl.shared.file, signature); });
  return impl.run(*entry, inputs, nullptr);
}

void Session::reset() {
  Impl& impl = SessionAccess::of(*this);
  impl.state = impl.shared.file.initial_state;
}

std::vector<StepProfile> profile(Session& session, std::span<const Tensor> inputs) {
  auto& impl = SessionAccess::of(session);
  runtime::Profile steps;
  impl.run(impl.shared.file.main, inputs, &steps);
  return steps;
}

std::string_view simd_target() { return name_of(kernels::active_target()); }
std::string_view version() { return TERCEL_VERSION; }

}  // namespace tercel
