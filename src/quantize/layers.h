// Which parts of a float graph can be integer.
#pragma once

#include <string>
#include <vector>

#include "formats/formats.h"

namespace tercel::quantizer {

using ir::ValueId;
using ir::ValueIds;

// A node, and the clamp after it that integer operators take in.
struct Layer {
  enum class Kind {
    kProduct,     // A convolution or dense layer with constant weights.
    kArithmetic,  // Any other whose result has a scale of its own.
    kBlend,       // An average or a concatenation: the operands and the result share a scale, at some loss.
    kMove,        // It picks elements of its operand, and loses nothing.
  };

  Kind kind;
  const ir::Node* node;
  const ir::Node* clamp;  // May be null.
  size_t operand_count;   // How many of the node's first inputs become int8 with one scale.

  std::span<const ValueId> operands() const { return std::span(node->inputs).first(operand_count); }
  ValueId result() const { return (clamp != nullptr ? clamp : node)->output(); }
};

// For each layer, whether it is integer.
using Selection = std::vector<bool>;

// A simplified float model, and the layers of its main graph that lie between its products, these included.
class Network {
 public:
  // Throws if it has no products.
  explicit Network(formats::ModelFile file);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  const formats::ModelFile& file() const { return file_; }
  const ir::Graph& graph() const { return file_.main.graph; }
  const std::vector<Layer>& layers() const { return layers_; }
  std::string name_of(const Layer& layer) const;

  // `allowed` without the layers that don't lie between its products: to round for those would gain no speed.
  Selection between_products(Selection allowed) const;
  bool has_product(const Selection& selection) const;

  // The model with another main graph, whose ports are in the same order. Signatures of that graph get it too.
  formats::ModelFile with_graph(ir::Graph graph) const;

 private:
  formats::ModelFile file_;
  std::vector<Layer> layers_;
  // Where the ports of each signature are among the main graph's. Empty for one with a graph of its own.
  struct Positions {
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };
  std::vector<Positions> signatures_;
};

}  // namespace tercel::quantizer
