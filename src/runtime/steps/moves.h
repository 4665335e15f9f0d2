#pragma once

#include <string>
#include <vector>

#include "runtime/binding.h"

namespace tercel::runtime {

// Fills a box of a group's result from a strided view of another value. Offsets and strides count elements.
struct Move {
  Shape shape;
  Slot source;  // The null slot stands for one zero.
  Shape source_strides;
  int64_t source_offset = 0;
  int64_t target_offset = 0;
};

// One step for moves that together fill the result. They may be empty.
void emit_moves(Binding& binding, std::string name, const std::vector<Move>& moves);

}  // namespace tercel::runtime
