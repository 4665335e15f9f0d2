// Pipelines on a GPU. An array that they use gets a mirror in the device's memory, which is found by the array's
// address. Weights are sent once, and results stay on the device until the host needs them.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#if TERCEL_CUDA
#include <HalideRuntimeCuda.h>
#else
#include <HalideRuntimeOpenCL.h>
#endif

#include "run.h"

namespace tercel_support {
namespace {

// Halide looks for a library's unversioned name, which only development packages have, unless it is loaded already.
#if TERCEL_CUDA
const char* load_driver() {
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    return "the model is compiled for CUDA, but this machine has no NVIDIA driver (libcuda.so.1)";
  }
  return complaint_for(halide_reuse_device_allocations(nullptr, true));
}
const halide_device_interface_t* device_interface() { return halide_cuda_device_interface(); }
#else
const char* load_driver() {
  void* const library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
  using ListPlatforms = int (*)(unsigned most, void** platforms, unsigned* count);
  const auto list = reinterpret_cast<ListPlatforms>(library != nullptr ? dlsym(library, "clGetPlatformIDs") : nullptr);
  unsigned platforms = 0;
  if (list == nullptr || list(0, nullptr, &platforms) != 0 || platforms == 0) {
    return "the model is compiled for OpenCL, but this machine has no OpenCL driver";
  }
  // Quantizing divides, and the last bit of the quotient can decide the result.
  halide_opencl_set_build_options("-cl-fp32-correctly-rounded-divide-sqrt");
  return nullptr;
}
const halide_device_interface_t* device_interface() { return halide_opencl_device_interface(); }
#endif

// The device for the time of one run. Other runs of the model wait for it.
class Device {
 public:
  Device() { pthread_mutex_lock(&lock_); }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() {
    release_if([&](const Mirror& mirror) { return !holds_weights(mirror); });
    pthread_mutex_unlock(&lock_);
  }

  const char* open(const char* weights, int64_t size) {
    weights_ = weights;
    weights_size_ = size;
    if (!is_loaded_) CHECK(load_driver());
    is_loaded_ = true;
    return nullptr;
  }

  // The last array is the output.
  template <class... T, int... kRanks>
  [[gnu::noinline]] const char* run(int (*pipeline)(void**), const Array<T, kRanks>&... arrays) {
    return run_with_mirrors(pipeline, Buffer<kRanks>(arrays)...);
  }

  // For memory that nothing reads again.
  void discard(const char* address, int64_t size) {
    release_if([&](const Mirror& mirror) { return mirror.overlaps(address, size); });
  }

  // Leaves all arrays to the host, to read or to change.
  const char* hand_back() {
    for (Mirror* mirror = mirrors_; mirror != nullptr; mirror = mirror->next) CHECK(mirror->update_host());
    release_if([&](const Mirror& mirror) { return !holds_weights(mirror); });
    return nullptr;
  }

 private:
  // An array as plain bytes, so that all its shapes share one.
  struct Mirror {
    halide_buffer_t buffer;
    halide_dimension_t axis;
    Mirror* next;

    const char* address() const { return bytes(buffer.host); }
    bool overlaps(const char* other, int64_t size) const {
      return address() < other + size && other < address() + axis.extent;
    }
    const char* update_host() {
      return buffer.device_dirty() ? complaint_for(halide_copy_to_host(nullptr, &buffer)) : nullptr;
    }
  };

  bool holds_weights(const Mirror& mirror) const { return mirror.overlaps(weights_, weights_size_); }

  template <class Condition>
  static void release_if(const Condition& condition) {
    for (Mirror** link = &mirrors_; *link != nullptr;) {
      Mirror* const mirror = *link;
      if (condition(*mirror)) {
        *link = mirror->next;
        halide_device_free(nullptr, &mirror->buffer);
        free(mirror);
      } else {
        link = &mirror->next;
      }
    }
  }

  // Mirrors overlap where one array is a part of another. Those that do are brought in line through the host.
  static const char* find_mirror(const char* address, int size, bool is_output, Mirror*& found) {
    const auto is_other_part = [&](const Mirror& mirror) {
      return mirror.overlaps(address, size) && (mirror.address() != address || mirror.axis.extent != size);
    };
    for (Mirror* mirror = mirrors_; mirror != nullptr; mirror = mirror->next) {
      if (is_other_part(*mirror)) {
        CHECK(mirror->update_host());
      } else if (mirror->overlaps(address, size)) {
        found = mirror;
      }
    }
    if (is_output) release_if(is_other_part);
    if (found != nullptr) return nullptr;

    found = static_cast<Mirror*>(calloc(1, sizeof(Mirror)));
    if (found == nullptr) return "out of memory";
    found->axis = {0, size, 1};
    found->buffer.host = reinterpret_cast<uint8_t*>(bytes(address));
    found->buffer.type = halide_type_of<uint8_t>();
    found->buffer.dimensions = 1;
    found->buffer.dim = &found->axis;
    found->buffer.set_host_dirty(!is_output);
    found->next = mirrors_;
    mirrors_ = found;
    return nullptr;
  }

  static const char* attach(halide_buffer_t& buffer, bool is_output, Mirror*& mirror) {
    const auto size = static_cast<int>(buffer.number_of_elements() * buffer.type.bytes());
    if (size == 0) return nullptr;
    CHECK(find_mirror(bytes(buffer.host), size, is_output, mirror));
    if (is_output) mirror->buffer.flags = 0;
    CHECK(complaint_for(halide_copy_to_device(nullptr, &mirror->buffer, device_interface())));
    buffer.device = mirror->buffer.device;
    buffer.device_interface = mirror->buffer.device_interface;
    buffer.flags = mirror->buffer.flags;
    return nullptr;
  }

  template <class... Buffers>
  static const char* run_with_mirrors(int (*pipeline)(void**), Buffers&&... arrays) {
    constexpr int kOutput = sizeof...(arrays) - 1;
    halide_buffer_t* const buffers[] = {&arrays...};
    Mirror* mirrors[kOutput + 1] = {};
    for (int i = 0; i <= kOutput; ++i) CHECK(attach(*buffers[i], i == kOutput, mirrors[i]));
    CHECK(run_on_buffers(pipeline, arrays...));
    // A pipeline that the device can't run has worked on the host.
    buffers[kOutput]->set_host_dirty(!buffers[kOutput]->device_dirty());
    for (int i = 0; i <= kOutput; ++i) {
      if (mirrors[i] != nullptr) mirrors[i]->buffer.flags = buffers[i]->flags;
    }
    return nullptr;
  }

  static inline pthread_mutex_t lock_ = PTHREAD_MUTEX_INITIALIZER;
  static inline bool is_loaded_ = false;
  static inline Mirror* mirrors_ = nullptr;
  const char* weights_ = nullptr;
  int64_t weights_size_ = 0;
};

}  // namespace
}  // namespace tercel_support
