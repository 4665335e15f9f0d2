#include "halide/target.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/check.h"

namespace tercel::halide {
namespace {

using Words = std::set<std::string, std::less<>>;

Words host_words() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bf16")) return {"x86", "avx512_zen4"};
  if (__builtin_cpu_supports("avx512bw")) return {"x86", "avx512_skylake"};
  return {"x86", __builtin_cpu_supports("avx2") ? "avx2" : "sse41"};
#else
  return {"arm"};
#endif
}

}  // namespace

Target Target::parse(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
  };
  if (name.empty() || !std::ranges::all_of(name, is_allowed)) {
    fail(ErrorKind::kInvalidInput, "expected a Halide target such as host or arm-64-linux, got ", in_quotes(name));
  }
  Words words;
  for (const auto word : std::views::split(name, '-')) words.emplace(word.begin(), word.end());
  // Halide takes what a name leaves out from the host.
  const auto has = [&](auto... any) { return (words.contains(any) || ...); };
  if (!has("x86", "arm", "riscv", "powerpc", "wasm", "hexagon")) words.merge(host_words());

  Target target{std::string(name)};
  target.device = has("cuda") ? Device::kCuda : has("opencl") ? Device::kOpenCl : Device::kNone;
  if (has("arm")) {
    target.processor = Processor::kArm;
    target.vector_registers = has("32") ? 16 : 32;
    target.has_byte_dot_product = has("arm_dot_prod");
  } else if (has("x86")) {
    target.processor = Processor::kX86;
    target.has_byte_dot_product = has("avx512_zen4", "avx512_zen5", "avx512_sapphirerapids");
    const bool has_avx512 = target.has_byte_dot_product || has("avx512_skylake", "avx512_cannonlake");
    target.vector_bytes = has_avx512 ? 64 : has("avx2", "avx") ? 32 : 16;
    target.vector_registers = has_avx512 ? 32 : 16;
  }
  return target;
}

}  // namespace tercel::halide
