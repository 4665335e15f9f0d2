#include "halide/program.h"

#include <climits>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/check.h"
#include "halide/source_text.h"

namespace tercel::halide {

Array Program::add_block(Block block, DType dtype, const Shape& shape) {
  Array array{static_cast<int>(blocks_.size()), 0, dtype, shape};
  if (array.byte_size() > INT_MAX) unsupported("a tensor of 2 GiB or more");
  block.lifetime = {array.byte_size(), INT_MAX, -1};
  blocks_.push_back(std::move(block));
  return array;
}

Array Program::argument(const std::string& address, const ir::TensorType& type) {
  return add_block({address}, type.dtype, type.shape());
}

Array Program::constant(const Tensor& tensor) {
  const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
  const size_t hash = std::hash<std::string_view>()(bytes);
  for (auto [same, end] = constants_.equal_range(hash); same != end; ++same) {
    const auto [block, offset] = same->second;
    if (std::string_view(weights_).substr(offset, blocks_[block].lifetime.bytes) == bytes) {
      return {block, 0, tensor.dtype(), tensor.shape()};
    }
  }
  weights_.resize(round_up(std::ssize(weights_), kCacheLine));
  Array array =
      add_block({.address = text("weights + ", weights_.size()), .is_constant = true}, tensor.dtype(), tensor.shape());
  constants_.emplace(hash, std::pair(array.block, weights_.size()));
  weights_ += bytes;
  return array;
}

Array Program::temporary(DType dtype, const Shape& shape) { return add_block({}, dtype, shape); }

bool Program::move_to(const Array& array, const Array& argument) {
  Block& block = blocks_[array.block];
  if (!block.address.empty() || block.lifetime.bytes != argument.byte_size()) return false;
  block.address = blocks_[argument.block].address;
  return true;
}

std::string Program::use(const Array& array, std::string_view qualifier) {
  plan::Lifetime& lifetime = blocks_[array.block].lifetime;
  lifetime.last_step = static_cast<int>(statements_.size());
  lifetime.first_step = std::min(lifetime.first_step, lifetime.last_step);
  for (const Braces& loop : closed_loops_) {
    if (lifetime.first_step < loop.last_step) lifetime.first_step = std::min(lifetime.first_step, loop.first_step);
  }
  std::string arguments = text("m", array.block, array.offset != 0 ? text(" + ", array.offset) : "");
  for (const int64_t size : array.shape) arguments += text(", ", size);
  const std::string_view element = array.dtype == DType::kFloat16    ? "Float16"
                                   : array.dtype == DType::kBFloat16 ? "BFloat16"
                                                                     : c_type(array.dtype);
  return text("array<", qualifier, element, ">(", arguments, ")");
}

std::string Program::read(const Array& array) { return use(array, "const "); }
std::string Program::written(const Array& array) { return use(array, ""); }

void Program::add_statement(std::string line) {
  statements_.push_back(std::move(line.insert(0, 2 * open_.size(), ' ')));
}

void Program::open(const std::string& head, bool is_loop) {
  const auto step = static_cast<int>(statements_.size());
  add_statement(head + " {");
  open_.push_back({step, step, is_loop});
}

void Program::close() {
  Braces braces = open_.back();
  open_.pop_back();
  braces.last_step = static_cast<int>(statements_.size());
  add_statement("}");
  if (!braces.is_loop) return;
  closed_loops_.push_back(braces);
  for (Block& block : blocks_) {
    plan::Lifetime& lifetime = block.lifetime;
    if (lifetime.first_step <= braces.first_step && lifetime.last_step >= braces.first_step) {
      lifetime.last_step = braces.last_step;
    }
  }
}

std::string Program::add_pipeline(std::string_view name, const std::string& body) {
  std::string& known = names_by_body_[body];
  if (known.empty()) {
    known = text(identifier(name, "pipeline"), "_", pipelines_.size());
    pipelines_.emplace_back(known, body);
  }
  return known;
}

}  // namespace tercel::halide
