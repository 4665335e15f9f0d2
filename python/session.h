#pragma once

#include <nanobind/nanobind.h>

#include <mutex>
#include <vector>

#include "arrays.h"
#include "tercel/session.h"

namespace tercel::python {

// A Session that speaks NumPy, and that Python threads may share.
class ArraySession {
 public:
  ArraySession(const Model& model, int threads, bool reference);

  // Takes a mapping from names to arrays, or a list or tuple of arrays in the model's order.
  nb::dict run(nb::handle inputs);
  void reset();

 private:
  std::vector<nb::object> arrays_by_name(const nb::dict& inputs) const;
  std::vector<nb::object> arrays_in_order(nb::handle inputs) const;
  std::vector<nb::object> arrays_from(nb::handle inputs) const;

  Model model_;
  // Made once, so that a run neither builds nor hashes a string.
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;

  std::mutex mutex_;  // Guards `session_`. Never held together with the GIL, which rules out a deadlock.
  Session session_;
};

}  // namespace tercel::python
