#include "base/limits.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "tercel/limits.h"

namespace tercel {
namespace {

constexpr int64_t kGibibyte = int64_t{1} << 30;

struct LimitRow {
  std::string_view name;
  int64_t usual;
  int64_t greatest = INT64_MAX;
};

// In the order of `Limit`.
constexpr std::array<LimitRow, 6> kLimitRows = {{
    {"memory", INT64_MAX},  // Lowered to what the machine has.
    {"tensor_bytes", kGibibyte},
    {"nodes", 2'000'000, INT32_MAX / 8},  // Values are numbered by int32.
    {"nesting", 32, 64},                  // Each level takes some of the stack.
    {"loop_iterations", 10'000'000},
    {"unpacked_bytes", 2 * kGibibyte},
}};

// Digits, and perhaps K, M, G or T for a power of 1024.
int64_t parse_amount(std::string_view word) {
  constexpr std::string_view kSuffixes = "KMGT";
  const size_t suffix = word.empty() ? std::string_view::npos : kSuffixes.find(word.back());
  const int shift = suffix == std::string_view::npos ? 0 : 10 * static_cast<int>(suffix + 1);
  const char* const end = word.data() + word.size() - (shift > 0 ? 1 : 0);
  int64_t number = 0;
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  if (error != std::errc() || stop != end || number < 0 || number > INT64_MAX >> shift) {
    fail(ErrorKind::kInvalidInput, "expected a number such as 1000 or 2G, got ", in_quotes(word));
  }
  return number << shift;
}

class LimitTable {
 public:
  LimitTable() {
    for (size_t i = 0; i < kLimitRows.size(); ++i) values_[i] = kLimitRows[i].usual;
    const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (installed > 0) set("memory", installed);
    const char* const settings = std::getenv("TERCEL_LIMITS");
    if (settings != nullptr) in_context("TERCEL_LIMITS", [&] { set_all(settings); });
  }

  int64_t operator[](size_t index) const { return values_[index].load(std::memory_order_relaxed); }

  void set(std::string_view name, int64_t value) {
    const auto* const row = std::ranges::find(kLimitRows, name, &LimitRow::name);
    if (row == kLimitRows.end()) {
      std::vector<std::string> names;
      for (const LimitRow& known : kLimitRows) names.emplace_back(known.name);
      fail(ErrorKind::kInvalidInput, "there is no limit ", in_quotes(name), ": expected one of ", join(names, ", "));
    }
    if (value < 1) fail(ErrorKind::kInvalidInput, "the limit ", name, " must be at least 1, got ", value);
    if (value > row->greatest) {
      fail(ErrorKind::kInvalidInput, "the limit ", name, " can be at most ", row->greatest, ", got ", value);
    }
    values_[row - kLimitRows.begin()] = value;
  }

 private:
  void set_all(std::string_view settings) {
    while (!settings.empty()) {
      const std::string_view setting = settings.substr(0, settings.find(','));
      settings.remove_prefix(std::min(setting.size() + 1, settings.size()));
      const size_t equals = setting.find('=');
      if (equals == std::string_view::npos)
        fail(ErrorKind::kInvalidInput, "expected NAME=NUMBER, got ", in_quotes(setting));
      set(setting.substr(0, equals), parse_amount(setting.substr(equals + 1)));
    }
  }

  std::array<std::atomic<int64_t>, kLimitRows.size()> values_;
};

LimitTable& limit_table() {
  static LimitTable table;
  return table;
}

}  // namespace

int64_t limit(Limit which) { return limit_table()[static_cast<size_t>(which)]; }

void refuse_over(Limit which, std::string_view what) {
  fail(ErrorKind::kLimitExceeded, what, ", over the limit ", kLimitRows[static_cast<size_t>(which)].name, "=",
       limit(which), " (see TERCEL_LIMITS)");
}

std::map<std::string, int64_t> limits() {
  std::map<std::string, int64_t> all;
  for (size_t i = 0; i < kLimitRows.size(); ++i) all.emplace(kLimitRows[i].name, limit_table()[i]);
  return all;
}

void set_limit(std::string_view name, int64_t value) { limit_table().set(name, value); }

}  // namespace tercel
