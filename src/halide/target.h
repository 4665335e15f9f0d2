#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tercel::halide {

// What has to be known of a Halide target without Halide. It shapes the packed weights, but no result depends on it.
struct Target {
  enum class Processor { kX86, kArm, kOther };
  enum class Device { kNone, kOpenCl, kCuda };

  std::string name;  // As Halide spells it, such as "host" or "arm-64-linux-arm_dot_prod".
  Processor processor = Processor::kOther;
  Device device = Device::kNone;
  int64_t vector_bytes = 16;
  int64_t vector_registers = 16;
  bool has_byte_dot_product = false;

  // The name without "host", and with all that Halide would take from the host.
  std::string full_name;
  // As compilers for Linux are named, such as "aarch64-linux-gnu". Empty for another system.
  std::string toolchain;

  // Throws unless the name has the form of a target.
  static Target parse(std::string_view name);

  // Whether it has this machine's architecture and system.
  bool is_native() const;
  // Whether this CPU also has its vectors and dot product.
  bool runs_here() const;
};

}  // namespace tercel::halide
