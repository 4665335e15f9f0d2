#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tercel::formats {

// A name for messages. Converters join the names of all that they fuse, so a long one is cut short.
std::string abbreviated(std::string_view name);

// Gathers what a reader can't handle, so that the user learns all of it from one message.
class Refusals {
 public:
  // `what` is an operator under its format's name, with the reason if it is only some of its uses.
  void add(const std::string& what) { ++counts_[what]; }
  bool empty() const { return counts_.empty(); }

  // Throws an Error of kind kUnsupported that lists them, if there are any.
  void throw_if_any() const;

 private:
  std::map<std::string, int> counts_;
};

}  // namespace tercel::formats
