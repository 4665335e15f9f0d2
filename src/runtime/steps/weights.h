#pragma once

#include <functional>
#include <string>

#include "runtime/binding.h"

namespace tercel::runtime {

// Where the elements of a product's right operand lie before they are packed.
struct WeightOrder {
  std::string name;
  std::function<int64_t(int64_t column)> column_start;
  int64_t depth_stride = 1;
  int64_t matrices = 1;  // One after the other.
  bool with_bias = true;

  // Each column's elements are consecutive.
  static WeightOrder by_columns(int64_t depth) {
    return {"columns", [depth](int64_t column) { return column * depth; }};
  }
  static WeightOrder by_rows(int64_t columns) {
    return {"rows", [](int64_t column) { return column; }, columns};
  }
};

// How a kernel wants operands 1 and 2 of its node, the weights and the optional bias. The work comes in parts that
// threads can share.
struct WeightLayout {
  std::string name;  // Tells it from every other layout of the same operands.
  int64_t bytes = 0;
  int64_t parts = 1;
  std::function<void(const void* weights, const void* bias, Interval parts, std::byte* target)> pack;
};

// Constant operands are packed once for the model. Others get a step that packs them in every run.
Slot bind_weights(Binding& binding, const WeightLayout& layout);

}  // namespace tercel::runtime
