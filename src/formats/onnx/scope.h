#pragma once

#include <string_view>
#include <unordered_map>

#include "base/bytes.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/quantized.h"
#include "ir/builder.h"

namespace tercel::formats::onnx {

// The value that each name of one graph has in the IR. Defining a name twice throws.
class Scope {
 public:
  Scope(const Bytes& file, ir::Builder& builder) : file_(file), builder_(builder) {}

  void define(std::string_view name, ir::ValueId value);
  // It joins the graph when it is first asked for.
  void define_initializer(const proto::Tensor& tensor);
  // For a name whose value can't be had, because what gives it was refused.
  void define_lost(std::string_view name) { entries_.try_emplace(name); }

  bool is_initializer(std::string_view name) const;
  bool is_lost(std::string_view name) const;
  // Throws if the name is not defined.
  ir::ValueId value(std::string_view name);
  // The same, but integers narrower than a byte are widened to one.
  ir::ValueId unpacked_value(std::string_view name);

  ir::ValueId constant(const proto::Tensor& tensor);

  ir::ValueId run_counter() {
    if (run_counter_ == ir::kNoValue) run_counter_ = builder_.input("runs", {DType::kInt64});
    return run_counter_;
  }
  bool counts_runs() const { return run_counter_ != ir::kNoValue; }

  // So that a product of dequantized values can be read as one of integers.
  void note_dequantized(ir::ValueId real, const Quantized& source) { dequantized_[real] = source; }
  // Null unless it was noted.
  const Quantized* dequantized_from(ir::ValueId real) const;

 private:
  struct Entry {
    ir::ValueId value = ir::kNoValue;
    const proto::Tensor* initializer = nullptr;
  };
  void add(std::string_view name, Entry entry);

  const Bytes& file_;
  ir::Builder& builder_;
  ir::ValueId run_counter_ = ir::kNoValue;
  std::unordered_map<std::string_view, Entry> entries_;
  std::unordered_map<ir::ValueId, Quantized> dequantized_;
};

}  // namespace tercel::formats::onnx
