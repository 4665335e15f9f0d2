#include "kernels/target.h"

#include <hwy/targets.h>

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

constexpr std::array<Description, 5> kTargets{
    {{"sse4", 4}, {"avx2", 8}, {"avx512", 16}, {"avx512vnni", 16}, {"neon", 4}}};

// From least to best.
std::vector<Target> usable_targets() {
#if HWY_ARCH_X86
  const int64_t supported = hwy::SupportedTargets();
  std::vector<Target> targets{Target::kSse4};
  if ((supported & HWY_AVX2) != 0) targets.push_back(Target::kAvx2);
  if ((supported & HWY_AVX3) != 0) targets.push_back(Target::kAvx512);
  if (targets.back() == Target::kAvx512 && __builtin_cpu_supports("avx512vnni")) targets.push_back(Target::kAvx512Vnni);
  return targets;
#else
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

}  // namespace tercel::kernels
