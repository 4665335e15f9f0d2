#pragma once

#include <mutex>
#include <new>

#include "api/resized.h"
#include "base/check.h"
#include "formats/formats.h"
#include "runtime/weight_cache.h"
#include "tercel/model.h"

namespace tercel {

struct Model::Impl {
  std::string source;  // The path, for messages; empty for bytes.
  formats::ModelFile file;
  Signature main;
  std::vector<Signature> signatures;
  mutable runtime::WeightCache weights;
  mutable ResizedGraphs resized;  // Of the main entry.

  // Throws if there is none of that name.
  const formats::Entry& signature(std::string_view name) const;

  // Made for the first session that wants it: one that runs the reference kernels never meets a pass.
  ir::GraphPtr optimized(const formats::Entry& entry) const;
  // The entry's graph for any batch, as read or optimised. Throws if the entry is bound to its own.
  ir::GraphPtr with_open_batch(const formats::Entry& entry, bool optimize) const;

 private:
  mutable std::mutex optimizing_;
  mutable std::map<const formats::Entry*, ir::GraphPtr> optimized_;
  mutable std::mutex opening_;
  mutable std::map<std::pair<const formats::Entry*, bool>, ir::GraphPtr> opened_;
};

struct ModelAccess {
  using Impl = Model::Impl;
  static Model open(const std::string& source, formats::ModelFile file);
  // Only one of the model's signatures, as a model.
  static Model narrowed(const Model& model, std::string_view signature);
  static const Impl& of(const Model& model) { return *model.impl_; }
};

// Calls `body` at the edge of the API: whatever goes wrong leaves as an Error that names `source`.
template <class Body>
decltype(auto) guarded(const std::string& source, Body&& body) {
  return in_context(source, [&]() -> decltype(auto) {
    try {
      return body();
    } catch (const std::bad_alloc&) {
      fail(ErrorKind::kLimitExceeded, "out of memory");
    }
  });
}

// Calls `body`, which works on a graph that has been checked. So if a shape rule fails, that is for `complaint`.
template <class Body>
decltype(auto) blaming_inputs(std::string_view complaint, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidModel) throw;
    fail(ErrorKind::kInvalidInput, complaint, ": ", error.what());
  }
}

// Both, for work on a model that has loaded.
template <class Body>
decltype(auto) guarded_run(const std::string& source, Body&& body) {
  return guarded(source, [&]() -> decltype(auto) { return blaming_inputs("the inputs don't fit the model", body); });
}

}  // namespace tercel
