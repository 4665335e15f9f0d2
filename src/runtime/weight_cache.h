#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "ir/constant.h"

namespace tercel::runtime {

// How to lay constants out for a kernel.
struct Packing {
  std::vector<ir::Constant::Ptr> sources;  // Absent ones are null.
  std::string layout;                      // Names everything but the sources that the result depends on.
  int64_t bytes = 0;
  // Writes all the bytes, given the elements of the sources. Without it, the result is the one source as it is.
  std::function<void(std::span<const Tensor> sources, std::byte* target)> fill;
};

// A model's packed weights, shared by all its sessions and plans. Any number of threads may use it.
class WeightCache {
 public:
  Bytes get(const Packing& packing);

  // How many times it has had to pack.
  int64_t packings() const;

 private:
  struct Entry {
    std::mutex filling;
    Bytes bytes;
  };
  // Weak, so that constants which belong to one plan can go with it. An expired pointer still equals no other.
  struct Key {
    std::string layout;
    std::vector<std::weak_ptr<const ir::Constant>> sources;

    bool operator<(const Key& other) const;
  };

  std::shared_ptr<Entry> entry_for(const Packing& packing);
  void drop_expired();

  mutable std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  size_t size_after_sweep_ = 0;
  int64_t packings_ = 0;
};

}  // namespace tercel::runtime
