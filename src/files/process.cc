#include "files/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <ranges>
#include <thread>

#include "base/process.h"
#include "base/text.h"

namespace tercel::files {
namespace {

// Whether it succeeded. An Interrupter may end the wait.
bool wait_for(pid_t child) {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
    Interrupter::poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return ended == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace

bool run_program(const Command& command, Output output) {
  std::vector<char*> pointers;
  for (const std::string& argument : command) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  if (output == Output::kToStandardError) {
    posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  }
  if (output == Output::kDiscarded) posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
  // The signals that this process ignores would stay ignored.
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &streams, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return false;

  try {
    return wait_for(child);
  } catch (...) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    throw;
  }
}

std::string find_program(const std::string& name) {
  namespace fs = std::filesystem;
  const auto if_program = [](const fs::path& path) {
    std::error_code ignored;
    return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored) ? fs::absolute(path).string() : "";
  };
  if (name.find('/') != std::string::npos) return if_program(name);
  const char* const folders = std::getenv("PATH");
  for (const auto folder : std::views::split(std::string_view(folders != nullptr ? folders : "/usr/bin:/bin"), ':')) {
    std::string path = if_program(fs::path(folder.begin(), folder.end()) / name);
    if (!path.empty()) return path;
  }
  return "";
}

std::string command_text(const Command& command) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::vector<std::string> words;
  for (const std::string& argument : command) {
    std::string quoted;
    for (const char c : argument) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    words.push_back(std::ranges::all_of(argument, is_plain) ? argument : text("'", quoted, "'"));
  }
  return join(words, " ");
}

}  // namespace tercel::files
