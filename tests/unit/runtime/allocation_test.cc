#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "ir/compose.h"
#include "tercel/tercel.h"
#include "unit/runtime/runner.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> failing_allocation = 0;

void* try_to_allocate(size_t size, size_t alignment) {
  if (++allocations == failing_allocation) return nullptr;
  return std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
}

void* allocate(size_t size, size_t alignment) {
  void* const memory = try_to_allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return try_to_allocate(size, alignof(std::max_align_t));
}
void* operator new(size_t size, std::align_val_t alignment) { return allocate(size, static_cast<size_t>(alignment)); }
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return try_to_allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
// NOLINTEND(misc-new-delete-overloads)

namespace tercel::test {
namespace {

using namespace ir;

template <class Run>
void expect_warm_runs_to_allocate_nothing(const Run& run) {
  const int64_t at_start = allocations;
  run();
  run();
  const int64_t when_warm = allocations;
  for (int i = 0; i < 5; ++i) run();
  EXPECT_EQ(allocations, when_warm);
  EXPECT_GT(when_warm, at_start);
}

TEST(WarmRun, OfAModelAllocatesNothing) {
  const Model model = Model::load(DIGITS_MODEL);
  const Tensor image(DType::kFloat32, {1, 1, 28, 28});
  for (const int threads : {1, 2}) {
    Session session(model, {.threads = threads});
    Tensor last;
    expect_warm_runs_to_allocate_nothing([&] { last = session.run({image})[0]; });
  }
}

TEST(WarmRun, OfEveryKindOfStepAllocatesNothing) {
  Random random(1);
  Builder b;
  const auto constant = [&](const Shape& shape) { return b.constant(random.tensor(DType::kFloat32, shape)); };
  const Window same{.padding = Padding::kSameUpper};
  ValueId x = to_channels_last(b, b.input("x", {DType::kFloat32, {1, 8, 24, 24}}));
  x = unary(b, UnaryKind::kSilu, b.add(Conv{same}, {x, constant({16, 3, 3, 8})}));
  x = b.add(Conv{same, 16}, {x, constant({32, 3, 3, 1})});
  x = b.add(Pool{.taps = {2, 2}, .window = {.strides = {2, 2}}}, {b.add(Lrn{2, 2}, {x})});
  x = b.add(ConvTranspose{{.strides = {2, 2}}}, {x, constant({8, 2, 2, 32})});
  x = b.add(Resize{.axes = {1, 2}, .mode = Resize::Mode::kLinear}, {x, b.integers({30, 30})});
  x = b.add(Pad{}, {concat(b, {x, slice(b, x, 3, 1, 5)}, 3), b.integers({0, 0, 0, 1, 0, 0, 0, 1})});
  x = b.add(Softmax{3}, {b.add(MatMul{true}, {x, x})});
  // Float64 runs on reference kernels.
  x = unary(b, UnaryKind::kSin, cast(b, b.add(Gather{1}, {x, b.integers({3, 1})}), DType::kFloat64));
  b.output("y", reduce(b, Reduce::Kind::kProduct, x, std::vector<int64_t>{1, 3}, false));

  Prepared model{b.graph()};
  const std::vector inputs{random.tensor(DType::kFloat32, {1, 8, 24, 24})};
  for (const int threads : {1, 2}) {
    Runner executor(model, threads);
    expect_warm_runs_to_allocate_nothing([&] { executor.run(inputs); });
  }
}

// Whether `work` came as far as its allocation number `index`, which fails.
template <class Work>
bool fail_allocation(int64_t index, const Work& work) {
  failing_allocation = allocations + index;
  std::optional<Error> error;
  try {
    work();
  } catch (const Error& thrown) {
    error = thrown;
  }
  const bool has_failed = allocations >= failing_allocation.exchange(0);
  EXPECT_TRUE(!error || (has_failed && error->kind() == Error::Kind::kLimitExceeded)) << index << ": " << error->what();
  return has_failed;
}

TEST(FailedAllocation, EndsLoadingCleanly) {
  const std::filesystem::path path = DIGITS_MODEL;
  int64_t index = 1;
  const auto load = [&] {
    try {
      const Session session(Model::load(path));
    } catch (const std::bad_alloc&) {
      return;  // From a handle, or from the name that an Error would give.
    }
  };
  while (fail_allocation(index, load)) ++index;
  EXPECT_GT(index, 100);
}

TEST(FailedAllocation, LeavesTheSessionUsable) {
  const Model model = Model::load(DIGITS_MODEL);
  const std::vector inputs{Random(1).tensor(DType::kFloat32, {1, 1, 28, 28})};
  const Tensor expected = Session(model).run(inputs)[0];
  for (int64_t index = 1;; ++index) {
    Session session(Model::load(DIGITS_MODEL), {.threads = 2});
    if (!fail_allocation(index, [&] { session.run(inputs); })) break;
    ASSERT_TRUE(is_close(session.run(inputs)[0], expected, 1e-5)) << index;
  }
}

}  // namespace
}  // namespace tercel::test
