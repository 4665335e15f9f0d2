#include "runtime/workers.h"

#include <gmock/gmock.h>

#include "base/check.h"

namespace tercel::test {
namespace {

TEST(Workers, RunEachTaskOnce) {
  runtime::Workers workers(3);
  for (const int64_t tasks : {0, 1, 2, 3, 7, 1000}) {
    std::vector<int> runs(tasks);
    workers.run(tasks, [&](int64_t task, int /*worker*/) { ++runs[task]; });
    EXPECT_THAT(runs, ::testing::Each(1));
  }
}

TEST(Workers, PassOnAnErrorAndStayUsable) {
  runtime::Workers workers(2);
  EXPECT_THROW(workers.run(8, [](int64_t task, int /*worker*/) { require(task != 7, "bad task"); }), Error);
  std::atomic<int64_t> sum = 0;
  workers.run(8, [&](int64_t task, int /*worker*/) { sum += task; });
  EXPECT_EQ(sum, 28);
}

}  // namespace
}  // namespace tercel::test
