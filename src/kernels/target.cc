#include "kernels/target.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "base/check.h"

namespace tercel::kernels {
namespace {

struct Description {
  std::string_view name;
  int64_t float_lanes;
};

constexpr std::array<Description, 6> kTargets{
    {{"sse4", 4}, {"avx2", 8}, {"avx512", 16}, {"avx512vnni", 16}, {"neon", 4}, {"neondot", 4}}};

// From least to best. Highway can tell too, but its library spends milliseconds on a timer when it is loaded.
std::vector<Target> usable_targets() {
#if defined(__x86_64__) && defined(TERCEL_LEAST_SIMD)
  return {Target::kSse4};
#elif defined(__x86_64__)
  std::vector<Target> targets{Target::kSse4};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return targets;
  targets.push_back(Target::kAvx2);
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw"))
    return targets;
  targets.push_back(Target::kAvx512);
  if (__builtin_cpu_supports("avx512vnni")) targets.push_back(Target::kAvx512Vnni);
  return targets;
#else
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) return {Target::kNeon, Target::kNeonDot};
  return {Target::kNeon};
#endif
}

Target choose_target() {
  const std::vector<Target> usable = usable_targets();
  const char* const wanted = std::getenv("TERCEL_SIMD");  // NOLINT(concurrency-mt-unsafe)
  if (wanted == nullptr || *wanted == '\0') return usable.back();
  std::vector<std::string_view> names;
  for (const Target target : usable) {
    if (name_of(target) == wanted) return target;
    names.push_back(name_of(target));
  }
  fail(ErrorKind::kInvalidInput, "TERCEL_SIMD: this CPU lacks ", printable(wanted), "; it has ", join(names, ", "));
}

}  // namespace

Target active_target() {
  static const Target target = choose_target();
  return target;
}

std::string_view name_of(Target target) { return kTargets[static_cast<size_t>(target)].name; }

int64_t float_lanes() { return kTargets[static_cast<size_t>(active_target())].float_lanes; }

int64_t second_level_cache() {
  // Many Arm systems don't tell, and a cache that is shared by a cluster counts for less than its size.
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20);
  return bytes;
}

}  // namespace tercel::kernels
