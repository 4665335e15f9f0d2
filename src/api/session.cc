#include "tercel/session.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "api/diagnostics.h"
#include "api/inputs.h"
#include "api/model_impl.h"
#include "api/watchdog.h"
#include "ir/interpreter.h"
#include "kernels/target.h"
#include "runtime/cpus.h"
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

}  // namespace

struct Session::Impl {
  Model model;
  const ModelAccess::Impl& shared = ModelAccess::of(model);
  std::optional<runtime::Executor> executor;  // None for the reference kernels.
  ir::GraphPtr main;
  ir::GraphPtr resized;  // The latest graph for other sizes than the defaults.
  std::vector<Tensor> state = shared.file.initial_state;
  std::vector<Tensor> operands;
  std::vector<Tensor> outputs;
  // The batches that an entry takes by its inputs' types, but has turned out not to run on.
  std::set<std::pair<const formats::Entry*, int64_t>> misfits;
  std::atomic<bool> cancelled = false;
  Watchdog::Seconds timeout = Watchdog::kNever;

  Impl(Model source_model, const SessionOptions& options) : model(std::move(source_model)) {
    if (options.threads < 1 || options.threads > kMaxThreads) {
      fail(ErrorKind::kInvalidInput, "expected 1 to ", kMaxThreads, " threads, got ", options.threads);
    }
    if (options.reference) return;
    kernels::active_target();  // A wrong TERCEL_SIMD is reported here, whichever kernels the model needs.
    main = guarded(shared.source, [&] { return shared.optimized(shared.file.main); });
    executor.emplace(shared.weights, options.threads > 1 ? std::min(options.threads, runtime::usable_cpus()) : 1);
  }

  const std::vector<Tensor>& run(const formats::Entry& entry, std::span<const Tensor> inputs,
                                 runtime::Profile* profile) {
    cancelled.store(false, std::memory_order_relaxed);
    guarded_run(shared.source, [&] {
      const int64_t batch = other_batch(entry, inputs);
      const bool resizes = &entry == &shared.file.main && needs_resizing(entry, inputs);
      if (batch == 0 && !resizes) check_inputs(entry.graph, entry.inputs(), inputs);
      // The inputs may be the last outputs themselves.
      operands.assign(inputs.begin(), inputs.end());
      outputs.clear();
      for (const size_t index : entry.state) operands.push_back(state[index]);
      const Watchdog watchdog(cancelled, timeout);
      try {
        if (resizes) {
          run_resized(entry, profile);
        } else {
          batch == 0 ? run_entry(entry, profile) : run_other_batch(entry, batch, profile);
        }
      } catch (const Watchdog::Stopped& stopped) {
        operands.clear();
        fail(ErrorKind::kCancelled, stopped.cause);
      } catch (...) {
        operands.clear();
        throw;
      }
      operands.clear();
    });
    for (size_t i = entry.state.size(); i-- > 0; outputs.pop_back()) state[entry.state[i]] = std::move(outputs.back());
    return outputs;
  }

  void run_entry(const formats::Entry& entry, runtime::Profile* profile) {
    if (!executor) return interpret(entry.graph, profile);
    outputs = executor->run(&entry == &shared.file.main ? main : shared.optimized(entry), operands, profile);
  }

  void interpret(const ir::Graph& graph, runtime::Profile* profile) {
    outputs = ir::interpret(graph, operands, profile != nullptr ? timer_for(graph, *profile) : nullptr);
  }

  void run_resized(const formats::Entry& entry, runtime::Profile* profile) {
    const auto fits = [&](const Tensor& x, const ir::Port& port) { return ir::fits(x, (*resized)[port.value].type); };
    if (!resized || !std::ranges::equal(operands, resized->inputs, fits)) {
      std::vector<Shape> shapes;
      for (const Tensor& x : operands) shapes.emplace_back(x.shape());
      resized = shared.resized.get(entry, shapes, executor.has_value());
    }
    if (!executor) return interpret(*resized, profile);
    outputs = executor->run(resized, operands, profile);
  }

  // A graph whose inputs leave the batch open is run as it is, unless it has the declared one baked in further on.
  void run_other_batch(const formats::Entry& entry, int64_t batch, runtime::Profile* profile) {
    std::string complaint;
    if (!leaves_batch_open(entry)) return run_with_open_batch(entry, complaint, profile);
    if (!misfits.contains({&entry, batch})) {
      try {
        return run_entry(entry, profile);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInvalidModel) throw;
        complaint = error.what();
      }
    }
    if (profile != nullptr) profile->clear();
    run_with_open_batch(entry, complaint, profile);
    misfits.emplace(&entry, batch);
  }

  void run_with_open_batch(const formats::Entry& entry, const std::string& complaint, runtime::Profile* profile) {
    ir::GraphPtr graph;
    try {
      graph = shared.with_open_batch(entry, executor.has_value());
    } catch (const Error& obstacle) {
      if (obstacle.kind() == ErrorKind::kLimitExceeded) throw;
      if (!complaint.empty()) invalid(complaint);
      refuse_batch(entry, operands, obstacle.what());
    }
    if (!executor) return interpret(*graph, profile);
    outputs = executor->run(graph, operands, profile);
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
  const formats::Entry* const entry = guarded(impl.shared.source, [&] { return &impl.shared.signature(signature); });
  return impl.run(*entry, inputs, nullptr);
}

void Session::reset() {
  Impl& impl = SessionAccess::of(*this);
  impl.state = impl.shared.file.initial_state;
}

void Session::cancel() { SessionAccess::of(*this).cancelled.store(true, std::memory_order_relaxed); }

void Session::set_timeout(std::chrono::duration<double> timeout) {
  if (!(timeout.count() > 0))
    fail(ErrorKind::kInvalidInput, "expected a timeout of more than 0 seconds, got ", timeout.count());
  SessionAccess::of(*this).timeout = timeout;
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
