// Names are nested as the file's graphs are, and values as the IR's are. The two differ: a function or a branch that
// is certain to be taken has names of its own, but joins the graph around it.
#pragma once

#include <string_view>
#include <unordered_map>

#include "formats/onnx/name_map.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/quantized.h"
#include "formats/onnx/tensors.h"
#include "ir/nested.h"

namespace tercel::formats::onnx {

// One graph of the IR while it is being built.
class Level {
 public:
  explicit Level(ir::Builder& builder) : b(builder) {}
  // `iteration` is for the body of a loop.
  Level(Level& outer, ir::Nested& nested, ir::ValueId iteration = ir::kNoValue)
      : b(nested.b), outer_(&outer), nested_(&nested), iteration_(iteration) {}

  ir::Builder& b;

  // A value of `owner`, which is this level or one around it, as one of this.
  ir::ValueId import(const Level& owner, ir::ValueId value);

  // At the outermost level, it is an input that is added when it is first asked for.
  ir::ValueId run_counter();
  bool counts_runs() const { return run_counter_ != ir::kNoValue; }

  std::unordered_map<ir::ValueId, Quantized> dequantized;  // What real values were made from.
  std::unordered_map<ir::ValueId, ir::ValueId> unrounded;  // The float32 values that 16-bit ones were rounded from.

 private:
  Level* outer_ = nullptr;
  ir::Nested* nested_ = nullptr;
  ir::ValueId iteration_ = ir::kNoValue;
  ir::ValueId run_counter_ = ir::kNoValue;
};

// The use of a function that is being read.
struct FunctionCall {
  const proto::Function& function;
  const proto::Node& node;
};

// The value that each name of one graph has in the IR. Defining a name twice throws.
class Scope {
 public:
  // For the model's graph, or for a function's.
  Scope(Constants& constants, Level& level, const FunctionCall* call = nullptr)
      : constants_(constants), level_(level), call_(call) {}
  // One that also sees the names of `outer`.
  Scope(Scope& outer, Level& level) : constants_(outer.constants_), level_(level), call_(outer.call_), outer_(&outer) {}

  Level& level() { return level_; }
  // Null outside functions.
  const FunctionCall* call() const { return call_; }

  void define(std::string_view name, ir::ValueId value);
  // It joins the graph when it is first asked for.
  void define_initializer(const proto::Tensor& tensor);
  // For a name whose value can't be had, because what gives it was refused.
  void define_lost(std::string_view name) { entries_.add(name, {}); }
  // For an input of a function that its caller leaves out.
  void define_absent(std::string_view name) { add(name, {.is_absent = true}); }

  bool is_defined(std::string_view name) { return find(name).entry != nullptr; }
  bool is_initializer(std::string_view name);
  bool is_lost(std::string_view name);
  bool is_absent(std::string_view name);
  // Throws if the name has no value.
  ir::ValueId value(std::string_view name);
  // The same, but integers narrower than a byte are widened to one.
  ir::ValueId unpacked_value(std::string_view name);

  ir::ValueId constant(const proto::Tensor& tensor) { return level_.b.constant(constants_.get(tensor)); }

  // So that a product of dequantized values can be read as one of integers.
  void note_dequantized(ir::ValueId real, const Quantized& source) { level_.dequantized[real] = source; }
  // Null unless it was noted.
  const Quantized* dequantized_from(ir::ValueId real) const;

 private:
  struct Entry {
    ir::ValueId value = ir::kNoValue;
    const proto::Tensor* initializer = nullptr;
    bool is_absent = false;
  };
  struct Found {
    Scope* owner = nullptr;
    Entry* entry = nullptr;
  };
  void add(std::string_view name, Entry entry);
  Found find(std::string_view name);

  Constants& constants_;
  Level& level_;
  const FunctionCall* call_;
  Scope* outer_ = nullptr;
  NameMap<Entry> entries_;
};

}  // namespace tercel::formats::onnx
