#include "runtime/cpus.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace tercel::runtime {
namespace {

// No quota is written "max" in version 2 of control groups, and -1 in version 1.
std::optional<int> quota_of_group(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), CPU_SETSIZE));
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:path". In version 2 there is one, without controllers.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
      if (part.is_relative()) group /= part;
      const std::optional<int> quota = quota_of_group(group);
      if (quota && (!least || quota < least)) least = quota;
    }
  }
  return least;
}

int usable_cpus() {
  cpu_set_t set;
  const int allowed = sched_getaffinity(0, sizeof(set), &set) == 0
                          ? CPU_COUNT(&set)
                          : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(std::min(allowed, cpu_quota("/").value_or(allowed)), 1);
}

}  // namespace tercel::runtime
