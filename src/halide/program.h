// A compiled model as it is put together: its pipelines, its weights, its memory and the driver's statements.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "halide/target.h"
#include "ir/type.h"
#include "plan/arena.h"

namespace tercel::halide {

// A dense array within a block of memory.
struct Array {
  int block = -1;
  int64_t offset = 0;  // In bytes.
  DType dtype = DType::kFloat32;
  Shape shape;

  int64_t byte_size() const { return element_count(shape) * static_cast<int64_t>(size_of(dtype)); }
  Array with_shape(const Shape& other) const { return {block, offset, dtype, other}; }
};

class Program {
 public:
  struct Block {
    std::string address;  // A C++ expression. Empty if the block lies in the workspace.
    plan::Lifetime lifetime;
    bool is_constant = false;
  };

  explicit Program(Target for_target) : target(std::move(for_target)) {}

  const Target target;

  // Memory that the driver's caller provides.
  Array argument(const std::string& address, const ir::TensorType& type);
  // Equal constants are stored once.
  Array constant(const Tensor& tensor);
  Array temporary(DType dtype, const Shape& shape);
  // Has an array computed straight into an argument, if it is the whole of a temporary.
  bool move_to(const Array& array, const Array& argument);

  // The array as an expression for the next statement: an Array of support/array.h, of const elements if it is read.
  std::string read(const Array& array);
  std::string written(const Array& array);
  // A line of the driver. One that can fail is wrapped in CHECK, which returns its complaint.
  void add_statement(std::string line);
  // Statements in braces after `head`, such as "if (...)". What is used both in a loop and outside lasts all through
  // it.
  void open_branch(const std::string& head) { open(head, false); }
  void open_loop(const std::string& head) { open(head, true); }
  void close();
  // A header of project/support that the statements need.
  void include(const std::string& header) { headers_.insert(header); }

  // The name of the pipeline with this Python body. Equal ones are compiled once.
  std::string add_pipeline(std::string_view name, const std::string& body);

  const std::vector<Block>& blocks() const { return blocks_; }
  const std::string& weights() const { return weights_; }
  const std::vector<std::string>& statements() const { return statements_; }
  const std::set<std::string>& headers() const { return headers_; }
  // Names and bodies.
  const std::vector<std::pair<std::string, std::string>>& pipelines() const { return pipelines_; }

 private:
  struct Braces {
    int first_step;
    int last_step;
    bool is_loop;
  };

  void open(const std::string& head, bool is_loop);
  Array add_block(Block block, DType dtype, const Shape& shape);
  std::string use(const Array& array, std::string_view qualifier);

  std::vector<Block> blocks_;
  std::string weights_;
  std::unordered_multimap<size_t, std::pair<int, size_t>> constants_;  // By hash: the block, and its offset there.
  std::vector<std::string> statements_;
  std::vector<Braces> open_;
  std::vector<Braces> closed_loops_;
  std::set<std::string> headers_;
  std::vector<std::pair<std::string, std::string>> pipelines_;
  std::map<std::string, std::string> names_by_body_;
};

}  // namespace tercel::halide
