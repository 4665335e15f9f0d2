#include "formats/refusals.h"

#include <vector>

#include "base/check.h"

namespace tercel::formats {

std::string abbreviated(std::string_view name) {
  constexpr size_t kMaxShown = 80;
  return name.size() <= kMaxShown ? std::string(name) : text(name.substr(0, kMaxShown), "...");
}

void Refusals::throw_if_any() const {
  if (empty()) return;
  std::vector<std::string> items;
  for (const auto& [what, count] : counts_)
    items.push_back(printable(what) + (count > 1 ? text(" (", count, " times)") : ""));
  unsupported("unsupported operators: ", join(items, ", "));
}

}  // namespace tercel::formats
