#include "runtime/weight_cache.h"

#include <algorithm>

#include "base/buffer.h"

namespace tercel::runtime {
namespace {

Bytes pack(const Packing& packing) {
  std::vector<Tensor> sources;
  sources.reserve(packing.sources.size());
  for (const ir::Constant::Ptr& source : packing.sources) sources.push_back(source ? source->load() : Tensor());
  const auto buffer = std::make_shared<Buffer>(packing.bytes);
  packing.fill(sources, buffer->data());
  return {{buffer->data(), buffer->size()}, buffer};
}

Bytes as_it_is(const ir::Constant& constant) {
  const auto tensor = std::make_shared<Tensor>(constant.load());
  return {{static_cast<const std::byte*>(tensor->data()), tensor->byte_size()}, tensor};
}

// A null source is an empty pointer, which has expired from the start.
bool has_died(const std::weak_ptr<const ir::Constant>& source) {
  return source.expired() && std::weak_ptr<const ir::Constant>().owner_before(source);
}

}  // namespace

bool WeightCache::Key::operator<(const Key& other) const {
  if (layout != other.layout) return layout < other.layout;
  return std::lexicographical_compare(sources.begin(), sources.end(), other.sources.begin(), other.sources.end(),
                                      std::owner_less<>());
}

Bytes WeightCache::get(const Packing& packing) {
  const std::shared_ptr<Entry> entry = entry_for(packing);
  const std::lock_guard filling(entry->filling);
  if (!entry->bytes.owner) entry->bytes = packing.fill ? pack(packing) : as_it_is(*packing.sources[0]);
  return entry->bytes;
}

int64_t WeightCache::packings() const {
  const std::lock_guard lock(mutex_);
  return packings_;
}

std::shared_ptr<WeightCache::Entry> WeightCache::entry_for(const Packing& packing) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() > 2 * size_after_sweep_) drop_expired();
  std::shared_ptr<Entry>& entry = entries_[{packing.layout, {packing.sources.begin(), packing.sources.end()}}];
  if (!entry) {
    entry = std::make_shared<Entry>();
    if (packing.fill) ++packings_;
  }
  return entry;
}

void WeightCache::drop_expired() {
  std::erase_if(entries_, [](const auto& item) {
    return std::any_of(item.first.sources.begin(), item.first.sources.end(), has_died);
  });
  size_after_sweep_ = entries_.size();
}

}  // namespace tercel::runtime
