#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tercel::runtime {

struct StepProfile {
  std::string kernel;  // "conv 3x3 s2 + relu"
  std::string name;    // The model's name for the step's result.
  std::string shape;   // Its type: "float32[1,56,56,64]"
  int64_t multiply_adds = 0;
  double seconds = 0;
};
using Profile = std::vector<StepProfile>;

}  // namespace tercel::runtime
