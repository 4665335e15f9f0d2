// The native side of `tercel.nn`. Its Python classes check arguments, and let one thread in at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/formats.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "tercel/model.h"
#include "train/random.h"

namespace tercel::python {

// A graph, and the present values of its parameters.
class Network {
 public:
  using Sizes = std::vector<int64_t>;

  Network(uint64_t seed, std::optional<double> stddev) : random_(seed), stddev_(stddev) {}
  explicit Network(const Model& model);

  // Each adds a layer of that name, and gives its result.
  ir::ValueId input(const std::string& name, const Sizes& sample_shape);
  ir::ValueId conv(const std::string& name, ir::ValueId x, int64_t channels, const Sizes& taps, const Sizes& strides,
                   bool same, int64_t groups);
  ir::ValueId pool(const std::string& name, ir::ValueId x, bool average, const Sizes& taps, const Sizes& strides,
                   bool same);
  ir::ValueId dense(const std::string& name, ir::ValueId x, int64_t units);
  ir::ValueId flatten(const std::string& name, ir::ValueId x);
  ir::ValueId activation(const std::string& name, ir::ValueId x, const std::string& function);
  ir::ValueId add(const std::string& name, ir::ValueId a, ir::ValueId b);
  Sizes sample_shape(ir::ValueId id) const;
  // No layer may be added afterwards, and only then is there a `graph`.
  void finish(const std::string& name, ir::ValueId output);

  const formats::ModelFile& file() const { return file_; }
  const ir::Graph& graph() const { return file_.main.graph; }
  const ir::Constant::Ptr& constant(size_t index) const { return graph()[parameters_.at(index)].constant; }
  const std::vector<std::string>& names() const { return names_; }
  const Tensor& weight(size_t index) const { return weights_.at(index); }
  void set_weight(size_t index, const Tensor& values);
  // From now on it is kept in this tensor, where a learner changes it.
  void move_weight_to(size_t index, const Tensor& tensor);

  // Gives notes on what the file holds in another way, or not at all.
  std::vector<std::string> save(const std::filesystem::path& path, std::optional<int64_t> batch,
                                std::optional<bool> channels_last) const;

 private:
  ir::ValueId add_layer(const std::string& name, ir::Op op, ir::ValueIds inputs);
  ir::ValueId add_weighted_layer(const std::string& name, ir::Op op, ir::ValueId x, const Shape& weight_shape);
  void add_parameter(ir::ValueId id, std::string name, Tensor values);

  ir::Builder builder_;
  train::Random random_{0};
  std::optional<double> stddev_;

  formats::ModelFile file_;
  ir::ValueIds parameters_;
  std::vector<std::string> names_;
  std::vector<Tensor> weights_;
  std::vector<std::string> notes_;
};

}  // namespace tercel::python
