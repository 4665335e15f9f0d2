#pragma once

#include <deque>
#include <mutex>
#include <span>

#include "formats/formats.h"

namespace tercel {

// Whether the entry's dimensions are only defaults, and the inputs differ from them in nothing but their sizes.
// Allocates nothing.
bool needs_resizing(const formats::Entry& entry, std::span<const Tensor> inputs);

// Whether the graph's inputs can have these shapes.
bool takes(const ir::Graph& graph, std::span<const Shape> shapes);

// The graphs of an entry for other sizes than its defaults. Any number of threads may use it.
class ResizedGraphs {
 public:
  // One that takes inputs of these shapes. Throws an Error of kind kInvalidInput if the model can't.
  ir::GraphPtr get(const formats::Entry& entry, std::span<const Shape> shapes, bool optimize);

 private:
  struct Graphs {
    ir::GraphPtr as_read;
    ir::GraphPtr optimized;
  };

  std::mutex mutex_;
  std::deque<Graphs> latest_;
};

}  // namespace tercel
