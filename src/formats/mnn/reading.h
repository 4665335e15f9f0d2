#pragma once

#include <set>

#include "formats/mnn/constants.h"
#include "formats/refusals.h"

namespace tercel::formats::mnn {

// What the graphs of one file share while they are read.
struct Reading {
  Reading(const File& read_file, const ReadOptions& options) : file(read_file), constants(read_file, options) {}

  const File& file;
  Constants constants;
  Refusals refusals;
  // A subgraph may be read many times, but each of its operators counts once as refused.
  std::set<const schema::Op*> refused;

  void refuse(const schema::Op& op, const std::string& what) {
    if (refused.insert(&op).second) refusals.add(what);
  }
};

}  // namespace tercel::formats::mnn
