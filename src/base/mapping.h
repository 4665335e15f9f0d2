#pragma once

#include "base/bytes.h"

namespace tercel {

// An open file's contents, read-only. They have no owner if that fails, and errno says why.
Bytes map_file(int descriptor, size_t size);

// Gives back the memory behind a large part of a mapped file. The bytes stay valid, and are read again if needed.
void release_pages(const Bytes& bytes);

}  // namespace tercel
