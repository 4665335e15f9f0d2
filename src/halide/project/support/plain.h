// How a driver calls the kernels in plain/.
#pragma once

#include <array>
#include <span>
#include <type_traits>

#include "run.h"

namespace tercel::plain {}

namespace tercel_support {
namespace {

namespace plain = tercel::plain;

template <class T, int kRank>
std::span<T> elements(const Array<T, kRank>& array) {
  return {array.data, static_cast<size_t>(array.size())};
}

template <class Part>
void add_to_error(const Part& part) {
  const size_t used = strlen(last_error);
  if constexpr (std::is_arithmetic_v<Part>) {
    snprintf(last_error + used, sizeof(last_error) - used, std::is_integral_v<Part> ? "%.0Lf" : "%Lg",
             static_cast<long double>(part));
  } else {
    snprintf(last_error + used, sizeof(last_error) - used, "%s", part);
  }
}

[[maybe_unused]] constexpr auto complain = [](const auto&... parts) -> const char* {
  (add_to_error(parts), ...);
  return last_error;
};

}  // namespace
}  // namespace tercel_support
