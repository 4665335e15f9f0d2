#pragma once

#include "ir/op.h"
#include "ir/plain/region_pool.h"

namespace tercel::ir {

// (x [images, height, width, C], boxes [n, 4], image indices [n]) -> [n, rows, columns, C]
// A box is (left, top, right, bottom). It is cut into bins, and each gives a result: 0 if it has nothing in the image.
struct RegionPool : plain::Regions {
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
