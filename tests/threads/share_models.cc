// Runs each model in the given folders on eight threads at once, each with a session of its own, and holds what they
// get to what a thread gets alone. `make test-threads` does so under ThreadSanitizer.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <latch>
#include <thread>

#include "api/seeded.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

constexpr int kThreads = 8;
constexpr int kRoles = 4;
// Larger files are real networks: they need whole images, and the reference kernels would take minutes.
constexpr uintmax_t kLargestSmallFile = 16 << 10;

// The bytes of all results, or the refusals. Roles differ in their options and in the sizes that they begin with.
std::string outcome(const Model& model, int role, bool is_small) {
  std::string bytes;
  Session session(model, {.threads = 1 + role % 2, .reference = is_small && role == 2});
  const int64_t least_size = is_small ? 3 : 32;
  for (const int64_t open_size : {least_size * (1 + role / 2), least_size}) {
    try {
      for (const Tensor& y : session.run(seeded_inputs(model, default_shapes(model, open_size))))
        bytes.append(static_cast<const char*>(y.data()), y.byte_size());
    } catch (const Error& error) {
      bytes += error.what();
    }
  }
  return bytes;
}

bool threads_agree(const std::filesystem::path& path) {
  const bool is_small = std::filesystem::file_size(path) <= kLargestSmallFile;
  // Nothing has been optimised or packed yet, so the threads contend for all of that.
  const Model shared = Model::load(path);
  std::vector<std::string> outcomes(kThreads);
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      outcomes[i] = outcome(shared, i % kRoles, is_small);
    });
  }
  threads.clear();

  const Model alone = Model::load(path);
  for (int role = 0; role < kRoles; ++role) {
    const std::string expected = outcome(alone, role, is_small);
    if (outcomes[role] != expected || outcomes[role + kRoles] != expected) return false;
  }
  return true;
}

bool is_model(const std::filesystem::path& path) {
  return std::ranges::count(std::array{".tflite", ".circle", ".onnx", ".mnn"}, path.extension()) > 0;
}

}  // namespace
}  // namespace tercel

int main(int argc, char** argv) try {
  int models = 0;
  int faults = 0;
  for (const char* folder : std::span(argv + 1, argv + argc)) {
    for (const std::filesystem::path& path : std::filesystem::recursive_directory_iterator(folder)) {
      if (!tercel::is_model(path)) continue;
      ++models;
      if (tercel::threads_agree(path)) continue;
      ++faults;
      std::cout << path.string() << ": a thread got another result than it gets alone\n";
    }
  }
  std::cout << models << " models, " << faults << " with a fault\n";
  return models > 0 && faults == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
