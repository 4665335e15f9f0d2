#include "base/strided.h"

#include <cstring>

namespace tercel {
namespace {

template <class Word>
void copy_words(const StridedLoop<2>& loop, Interval rows, const void* source, void* target) {
  const int64_t length = loop.row_length();
  const int64_t from_step = loop.step(0);
  const int64_t to_step = loop.step(1);
  loop.for_rows(rows, [&](const auto& offsets) {
    const Word* from = static_cast<const Word*>(source) + offsets[0];
    Word* to = static_cast<Word*>(target) + offsets[1];
    if (from_step == 1 && to_step == 1) {
      std::memcpy(to, from, length * sizeof(Word));
    } else {
      for (int64_t i = 0; i < length; ++i) std::memcpy(to + i * to_step, from + i * from_step, sizeof(Word));
    }
  });
}

}  // namespace

void copy_rows(const StridedLoop<2>& loop, Interval rows, const void* source, void* target, size_t element_size) {
  switch (element_size) {
    case 1: return copy_words<uint8_t>(loop, rows, source, target);
    case 2: return copy_words<uint16_t>(loop, rows, source, target);
    case 4: return copy_words<uint32_t>(loop, rows, source, target);
    default: return copy_words<uint64_t>(loop, rows, source, target);
  }
}

}  // namespace tercel
