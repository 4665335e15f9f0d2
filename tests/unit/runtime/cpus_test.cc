#include "runtime/cpus.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace tercel::test {
namespace {

class CpuQuota : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::filesystem::path& path, std::string_view contents) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << contents;
  }

  const std::filesystem::path root = ::testing::TempDir() + "tercel-cgroup-" + std::to_string(getpid());
};

TEST_F(CpuQuota, IsTheLeastOnTheWayToTheGroup) {
  EXPECT_EQ(runtime::cpu_quota(root), std::nullopt);
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(runtime::cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(runtime::cpu_quota(root), 3);
}

TEST_F(CpuQuota, IsReadFromVersionOneToo) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/not/mounted/here\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(runtime::cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(runtime::cpu_quota(root), 1);
}

TEST(UsableCpus, FollowTheAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(runtime::usable_cpus(), 1);
  }).join();
}

}  // namespace
}  // namespace tercel::test
