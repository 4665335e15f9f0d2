#pragma once

#include "base/check.h"

namespace tercel::ir {

// The `complain` of the kernels in ir/plain.
inline constexpr auto complain_of_input = [](const auto&... parts) -> const char* {
  fail(ErrorKind::kInvalidInput, parts...);
};

}  // namespace tercel::ir
