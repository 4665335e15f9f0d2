#include "formats/refusals.h"

#include <vector>

#include "base/check.h"

namespace tercel::formats {

void Refusals::throw_if_any() const {
  if (empty()) return;
  std::vector<std::string> items;
  for (const auto& [what, count] : counts_)
    items.push_back(printable(what) + (count > 1 ? text(" (", count, " times)") : ""));
  unsupported("unsupported operators: ", join(items, ", "));
}

}  // namespace tercel::formats
