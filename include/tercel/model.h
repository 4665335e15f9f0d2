#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/custom.h"
#include "tercel/tensor.h"

namespace tercel {

/// What a model declares about one of its inputs or outputs.
struct TensorInfo {
  /// The size of a dimension that is only known when the model runs.
  static constexpr int64_t kOpen = -1;

  /// Unique among the inputs, or among the outputs. A missing or repeated name becomes `input_N` or `output_N`.
  std::string name;
  DType dtype = DType::kFloat32;
  std::vector<int64_t> shape;
  /// One per dimension: the model's name for an open one, else empty.
  std::vector<std::string> dimension_names;
  Quantization quantization;
};

/// A named way into a model, with inputs and outputs of its own.
struct Signature {
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

struct LoadOptions {
  /// They take the place of Tercel's own operators of the same name.
  CustomOperators custom_operators;
};

/// A trained network. It never changes, copies are cheap, and any number of threads may share it.
class Model {
 public:
  /// Opens a model of any supported format, told by its content. The file is mapped into memory, and must not be
  /// changed in place while the model or one of its sessions lives.
  TERCEL_API static Model load(const std::filesystem::path& path, const LoadOptions& options = {});

  /// Reads a model from a copy of `bytes`. It can have no weights in other files.
  TERCEL_API static Model from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {});

  TERCEL_API const std::vector<TensorInfo>& inputs() const;
  TERCEL_API const std::vector<TensorInfo>& outputs() const;

  /// Those that the file declares. Many declare none: `inputs` and `outputs` are those of its main graph.
  TERCEL_API const std::vector<Signature>& signatures() const;

  /// The format of the file: "tflite", "circle", "onnx" or "mnn".
  TERCEL_API const std::string& format() const;

  /// How often each operator occurs, under the name that the file's format gives it.
  TERCEL_API const std::map<std::string, int64_t>& operator_counts() const;

 private:
  struct Impl;
  friend struct ModelAccess;

  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace tercel
