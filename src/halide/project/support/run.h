// How a driver calls its pipelines. Whatever can fail returns a complaint, or else null.
#pragma once

#include <HalideRuntime.h>
#include <stdio.h>
#include <string.h>

#include <type_traits>

#include "array.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

#define CHECK(call)                                             \
  do {                                                          \
    if (const char* const complaint = (call)) return complaint; \
  } while (false)

#define INCLUDE_WEIGHTS(symbol)                                                                \
  asm(".pushsection .rodata\n.balign 64\n" #symbol ":\n.incbin \"weights.bin\"\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[]

// Halide gives each pipeline a second entry, which takes a list of its arguments.
#define PIPELINE(prefix, name)                             \
  extern "C" int prefix##_##name##_argv(void** arguments); \
  constexpr auto name = prefix##_##name##_argv

namespace tercel_support {

// Models that are linked together share Halide's runtime and its handlers, so they have to share these too.
inline thread_local bool is_serial = false;
inline thread_local char last_error[512];

namespace {

int run_tasks(void* context, halide_task_t task, int first, int count, uint8_t* closure) {
  if (!is_serial) return halide_default_do_par_for(context, task, first, count, closure);
  for (int index = first; index < first + count; ++index) {
    if (const int failure = task(context, index, closure)) return failure;
  }
  return 0;
}

// Halide's own handler ends the process.
void keep_error(void* /*context*/, const char* message) {
  if (last_error[0] != 0) return;
  snprintf(last_error, sizeof(last_error), "%s", message);
  for (size_t end = strlen(last_error); end > 0 && last_error[end - 1] == '\n';) last_error[--end] = 0;
}

const char* complaint_for(int status) {
  if (status == 0) return nullptr;
  return last_error[0] != 0 ? last_error : "a pipeline failed";
}

const char* start(void* workspace, int threads) {
  if (workspace == nullptr || reinterpret_cast<uintptr_t>(workspace) % 64 != 0) {
    return "expected a workspace that is aligned to 64 bytes";
  }
  if (threads < 1) return "expected at least one thread";
  [[maybe_unused]] static const bool installed =
      (halide_set_error_handler(keep_error), halide_set_custom_do_par_for(run_tasks), true);
  is_serial = threads == 1;
  if (!is_serial) halide_set_num_threads(threads);
  last_error[0] = 0;
  return nullptr;
}

[[maybe_unused]] bool begins_afresh(void* state) {
  const bool afresh = *bytes(state) == 0;
  *bytes(state) = 1;
  return afresh;
}

template <class T>
halide_type_t type_of() {
  if constexpr (std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>) {
    return {std::is_same_v<T, Float16> ? halide_type_float : halide_type_bfloat, 16};
  } else {
    return halide_type_of<T>();
  }
}

// An array as Halide describes it, with the innermost axis first.
template <int kRank>
struct Buffer : halide_buffer_t {
  halide_dimension_t axes[kRank > 0 ? kRank : 1];

  template <class T>
  explicit Buffer(const Array<T, kRank>& array) : halide_buffer_t() {
    host = reinterpret_cast<uint8_t*>(bytes(array.data));
    type = type_of<std::remove_const_t<T>>();
    dimensions = kRank;
    dim = axes;
    for (int axis = 0, stride = 1; axis < kRank; stride *= axes[axis++].extent) {
      axes[axis] = {0, array.shape[kRank - 1 - axis], stride};
    }
  }
};

template <class... Buffers>
const char* run_on_buffers(int (*pipeline)(void**), Buffers&&... buffers) {
  void* arguments[] = {static_cast<halide_buffer_t*>(&buffers)...};
  return complaint_for(pipeline(arguments));
}

template <class... T, int... kRanks>
[[gnu::noinline]] const char* run(int (*pipeline)(void**), const Array<T, kRanks>&... arrays) {
  return run_on_buffers(pipeline, Buffer<kRanks>(arrays)...);
}

template <class T, int kSourceRank, int kTargetRank>
const char* copy(const Array<const T, kSourceRank>& source, const Array<T, kTargetRank>& target) {
  memmove(target.data, source.data, source.size() * sizeof(T));
  return nullptr;
}

template <class T>
void copy_columns(const Array<const T, 2>& source, const Array<T, 2>& target, int first_column) {
  for (int64_t y = 0; y < source.shape[0]; ++y) {
    memcpy(row(target, y).data + first_column, row(source, y).data, source.shape[1] * sizeof(T));
  }
}

}  // namespace
}  // namespace tercel_support
