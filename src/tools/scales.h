// What a model's inner integers stand for, which a graph that runs no longer says.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "formats/formats.h"

namespace tercel::tools {

// The scales of the main graph's values, from a second reading of the file.
class Scales {
 public:
  explicit Scales(const formats::ModelFile& file);

  // Of the value of this name that this operator computes. Without scales if none are known.
  Quantization of(const std::string& origin, const std::string& name) const;

 private:
  std::map<std::pair<std::string, std::string>, Quantization> by_origin_and_name_;
  std::map<std::string, Quantization> by_name_;
};

}  // namespace tercel::tools
