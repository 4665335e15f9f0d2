#pragma once

#include <cstdint>
#include <string_view>

namespace tercel::kernels {

// The instruction sets that the kernels are compiled for.
enum class Target : uint8_t { kSse4, kAvx2, kAvx512, kAvx512Vnni, kNeon, kNeonDot };

// The best one that this CPU has, or the one that the environment variable TERCEL_SIMD names. It is the same for the
// life of the process, since packed weights depend on it. Throws if the variable names one that can't be used.
Target active_target();

std::string_view name_of(Target target);

// The floats in one vector of the active target.
int64_t float_lanes();

// The bytes in one core's.
int64_t second_level_cache();

}  // namespace tercel::kernels
