#pragma once

#include <filesystem>
#include <optional>

namespace tercel::runtime {

// How many threads the calling one may expect to run at once: the CPUs of its affinity, within its container's quota.
int usable_cpus();

// The least CPU quota of the process's control group and those above it, rounded up. `root` stands for "/".
std::optional<int> cpu_quota(const std::filesystem::path& root);

}  // namespace tercel::runtime
