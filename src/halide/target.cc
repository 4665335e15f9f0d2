#include "halide/target.h"

#include <sys/auxv.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/check.h"

namespace tercel::halide {
namespace {

using Words = std::vector<std::string>;

#if defined(__x86_64__)
constexpr const char* kHostArchitecture = "x86";
Words host_features() {
  if (__builtin_cpu_supports("avx512bf16")) return {"avx512_zen4"};
  if (__builtin_cpu_supports("avx512bw")) return {"avx512_skylake"};
  return {__builtin_cpu_supports("avx2") ? "avx2" : "sse41"};
}
#else
constexpr const char* kHostArchitecture = "arm";
Words host_features() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Words{"arm_dot_prod"} : Words{}; }
#endif

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

// Halide takes what a name leaves out from the host, but the host's features only if the name says "host".
Words complete(Words words) {
  if (std::erase(words, "host") > 0) std::ranges::copy(host_features(), std::back_inserter(words));
  if (!has_any(words, {"linux", "windows", "osx", "android", "ios", "qurt", "noos", "fuchsia", "wasmrt"})) {
    words.emplace(words.begin(), "linux");
  }
  if (!has_any(words, {"32", "64"})) words.emplace(words.begin(), "64");
  if (!has_any(words, {"x86", "arm", "riscv", "powerpc", "wasm", "hexagon"})) {
    words.emplace(words.begin(), kHostArchitecture);
  }
  return words;
}

std::string toolchain_of(const Words& words) {
  if (!has_any(words, {"linux"})) return "";
  const bool is_wide = has_any(words, {"64"});
  if (has_any(words, {"x86"})) return is_wide ? "x86_64-linux-gnu" : "i686-linux-gnu";
  if (has_any(words, {"arm"})) return is_wide ? "aarch64-linux-gnu" : "arm-linux-gnueabihf";
  return is_wide && has_any(words, {"riscv"}) ? "riscv64-linux-gnu" : "";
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
  for (const auto word : std::views::split(name, '-')) words.emplace_back(word.begin(), word.end());
  words = complete(std::move(words));
  const auto has = [&](auto... any) { return has_any(words, {any...}); };

  Target target{.name = std::string(name), .full_name = join(words, "-"), .toolchain = toolchain_of(words)};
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

bool Target::is_native() const { return toolchain == parse("host").toolchain; }

bool Target::runs_here() const {
  const Target host = parse("host");
  return is_native() && vector_bytes <= host.vector_bytes && (host.has_byte_dot_product || !has_byte_dot_product);
}

}  // namespace tercel::halide
