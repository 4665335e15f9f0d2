// Raising errors, and arithmetic that raises one instead of overflowing.
#pragma once

#include <cstdint>
#include <string>

#include "base/text.h"
#include "tercel/error.h"

namespace tercel {

using ErrorKind = Error::Kind;

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_with(ErrorKind kind, std::initializer_list<TextPart> parts) {
  throw Error(kind, text_of(parts));
}

template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  fail_with(kind, {TextPart(parts)...});
}

template <class... Parts>
[[noreturn]] void invalid(const Parts&... parts) {
  fail(ErrorKind::kInvalidModel, parts...);
}

template <class... Parts>
[[noreturn]] void unsupported(const Parts&... parts) {
  fail(ErrorKind::kUnsupported, parts...);
}

// The model is invalid unless `condition` holds. The parts are only formatted on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) invalid(parts...);
}

// Calls `body`, and puts `place` in front of the message of any Error that it throws.
template <class Body>
decltype(auto) in_context(std::string_view place, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (place.empty()) throw;
    fail(error.kind(), place, ": ", error.what());
  }
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorKind::kLimitExceeded, "the size ", a, " + ", b, " overflows");
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorKind::kLimitExceeded, "the size ", a, " x ", b, " overflows");
  return product;
}

}  // namespace tercel
