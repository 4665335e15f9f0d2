#pragma once

#include <map>
#include <set>
#include <vector>

#include "formats/mnn/constants.h"
#include "formats/refusals.h"

namespace tercel::formats::mnn {

// What the graphs of one file share while they are read.
class Reading {
 public:
  Reading(const File& read_file, Constants& its_constants);

  const File& file;
  Constants& constants;
  // By position, for the inputs that are read with others than they declare.
  std::map<size_t, ir::Dims> input_dims;
  // Whether quantized operators stay between Dequantize and Quantize.
  bool keeps_scales = false;
  // A subgraph may be read many times, but each of its operators counts once.
  std::vector<std::pair<const schema::Op*, std::string>> refusals;

  void refuse(const schema::Op& op, std::string what) { refusals.emplace_back(&op, std::move(what)); }
  void throw_refusals() const;

  // Null if the graph says nothing of the tensor.
  const schema::TensorDescription* description(const Body& body, int32_t tensor) const;

  // Throws once too much has been read: subgraphs that each call the next twice describe an enormous graph.
  void count_work(const schema::Op& op);

  // A graph or the rest of one that is being read within others. Throws if they are nested too deep, which is also
  // what a subgraph that calls itself comes to.
  class Descent {
   public:
    explicit Descent(Reading& reading);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

 private:
  std::map<std::pair<const Body*, int32_t>, const schema::TensorDescription*> descriptions_;
  std::set<const schema::Op*> seen_;
  uint64_t allowance_ = 200'000;  // The operands that may yet be read. Each new operator adds to it.
  int depth_ = 0;
};

}  // namespace tercel::formats::mnn
