#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "base/process.h"
#include "custom.h"
#include "tercel/session.h"

namespace tercel::python {

// The inputs and outputs of a model or of one of its signatures.
class Ports {
 public:
  Ports(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs);

  // Takes a mapping from names to arrays, or a list or tuple of arrays in order.
  std::vector<nb::object> arrays_from(nb::handle inputs) const;
  std::vector<Tensor> views_of(const std::vector<nb::object>& arrays) const;
  std::string describe_inputs() const;
  // Takes None, a mapping from some of the outputs' names to arrays, or a list or tuple with an array or None for each.
  // Gives nothing for None, and else an entry for each output, which may be null.
  std::vector<nb::object> targets_from(nb::handle out) const;
  void check_declared_shapes(const std::vector<nb::object>& targets) const;
  nb::dict by_name(std::vector<Tensor> results, const std::vector<nb::object>& targets) const;

 private:
  std::vector<nb::object> arrays_by_name(const nb::dict& inputs) const;
  std::vector<nb::object> arrays_in_order(nb::handle inputs) const;

  const std::vector<TensorInfo>& inputs_;
  const std::vector<TensorInfo>& outputs_;
  // Made once, so that a run neither builds nor hashes a string.
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
};

// A Session that speaks NumPy, and that Python threads may share.
class ArraySession {
 public:
  ArraySession(const PythonModel& model, int threads, bool reference);

  // `signature` is a name or None.
  nb::dict run(nb::handle inputs, nb::handle signature, nb::handle out, double timeout);
  void cancel() { session_.cancel(); }
  void reset();
  nb::str repr() const;

  const nb::object functions;  // The model's custom operators.

 private:
  size_t find_signature(nb::handle name) const;
  // Calls `use` without the GIL, once no other thread is using the session.
  template <class Use>
  auto in_turn(const Use& use);

  Model model_;
  SessionOptions options_;
  Ports main_;
  std::vector<nb::str> signature_names_;
  std::vector<Ports> signatures_;

  std::mutex mutex_;  // Guards `session_`. Nobody waits for it with the GIL, which rules out a deadlock.
  std::atomic<std::thread::id> user_;  // The thread that holds it.
  int forks_at_last_use_ = fork_count();
  Session session_;
};

}  // namespace tercel::python
