#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tercel/model.h"
#include "tercel/tensor.h"

namespace tercel {

struct SessionOptions {
  /// Threads that work on one run, the caller's included. At least 1; no more are started than the process has CPUs.
  int threads = 1;
  /// Run the graph as it was read, on the plain reference kernels: slow, and the yardstick for the fast path.
  bool reference = false;
};

/// The working memory, state and threads that run a model. Use a session from one thread at a time; sessions of one
/// model are independent and share its packed weights.
class Session {
 public:
  TERCEL_API explicit Session(const Model& model, const SessionOptions& options = {});
  TERCEL_API Session(Session&&) noexcept;
  TERCEL_API Session& operator=(Session&&) noexcept;
  TERCEL_API ~Session();

  /// Runs the model on one tensor per input and returns one per output, both in the model's order.
  ///
  /// The list belongs to the session and is refilled by the next run. A tensor copied out of it keeps its values for
  /// good: the session only reuses memory that nobody else holds. Once warm, a run on the same shapes allocates
  /// nothing, unless the caller keeps results of more than the previous run.
  TERCEL_API const std::vector<Tensor>& run(std::span<const Tensor> inputs);
  const std::vector<Tensor>& run(std::initializer_list<Tensor> inputs) { return run(std::span(inputs)); }

  /// The same for one of the model's signatures.
  TERCEL_API const std::vector<Tensor>& run(std::string_view signature, std::span<const Tensor> inputs);
  const std::vector<Tensor>& run(std::string_view signature, std::initializer_list<Tensor> inputs) {
    return run(signature, std::span(inputs));
  }

  /// Gives the model's variables and recurrent state their first values again. State lasts from run to run, and all
  /// signatures share it. A run that fails leaves it as it was.
  TERCEL_API void reset();

  /// Makes the run in progress, if there is one, throw soon. Any thread may call it.
  TERCEL_API void cancel();

  /// Each later run is cancelled once it has taken this long. `duration<double>::max()` lifts that again.
  TERCEL_API void set_timeout(std::chrono::duration<double> timeout);

 private:
  struct Impl;
  friend struct SessionAccess;

  std::unique_ptr<Impl> impl_;
};

/// The instruction set that the kernels use on this CPU, such as "avx512vnni", "avx512", "avx2", "sse4", "neondot" or
/// "neon". The environment variable TERCEL_SIMD selects a lesser one.
TERCEL_API std::string_view simd_target();

/// The library's version, as "major.minor.patch".
TERCEL_API std::string_view version();

}  // namespace tercel
