#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tercel/error.h"

namespace tercel {

// Matches a function that throws an Error of this kind whose message has `words`.
inline auto fails(const std::string& words, Error::Kind kind = Error::Kind::kInvalidModel) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::what, testing::HasSubstr(words)),
                                               testing::Property(&Error::kind, kind)));
}

}  // namespace tercel
