#pragma once

#include <stdexcept>
#include <string>

#include "tercel/export.h"

namespace tercel {

/// The one exception type of the library. Its message names the file, the place and the cause.
class TERCEL_API Error : public std::runtime_error {
 public:
  enum class Kind {
    kInvalidModel,   ///< The file can't be read, or is not a well-formed model.
    kUnsupported,    ///< The model is well formed, but uses something that Tercel can't run.
    kInvalidInput,   ///< An argument or an input tensor doesn't fit the model.
    kLimitExceeded,  ///< A size is beyond a limit, or beyond what the machine can hold.
    kCancelled,      ///< The run was cancelled, or its time ran out.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace tercel
