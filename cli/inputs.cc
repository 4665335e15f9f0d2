#include "inputs.h"

#include <filesystem>
#include <map>
#include <variant>

#include "base/bytes.h"
#include "base/check.h"
#include "base/dtype.h"
#include "base/tensor_access.h"
#include "files/npy.h"
#include "files/npz.h"
#include "formats/writing/weights.h"
#include "print.h"

namespace tercel::cli {
namespace {

using Members = std::vector<files::NamedTensor>;

// The members in the order of `keys`, if they have exactly those names.
std::optional<std::vector<Tensor>> in_order_of(const std::vector<std::string>& keys, const Members& members) {
  if (keys.size() != members.size()) return std::nullopt;
  std::map<std::string_view, Tensor> by_name;
  for (const files::NamedTensor& member : members) by_name[member.name] = member.tensor;
  std::vector<Tensor> tensors;
  for (const std::string& key : keys) {
    if (!tensors.emplace_back(by_name[key])) return std::nullopt;
  }
  return tensors;
}

std::string keys_text(std::vector<std::string> keys) {
  for (std::string& key : keys) key = in_quotes(key);
  return "{" + join(keys, ", ") + "}";
}

// Names are tried first, and only as a whole set: many models call their first input `input_1`.
std::vector<Tensor> match_members(const Model& model, const Members& members) {
  std::vector<std::string> names;
  std::vector<std::string> positions;
  for (const TensorInfo& input : model.inputs()) {
    names.push_back(input.name);
    positions.push_back(text("input_", positions.size()));
  }
  if (auto tensors = in_order_of(names, members)) return *tensors;
  if (auto tensors = in_order_of(positions, members)) return *tensors;

  std::vector<std::string> keys;
  for (const files::NamedTensor& member : members) keys.push_back(member.name);
  fail(ErrorKind::kInvalidInput, "expected the keys ", keys_text(names),
       names == positions ? "" : " or " + keys_text(positions), ", got ", keys_text(keys));
}

bool lacks_only_the_batch(const Tensor& array, const TensorInfo& input) {
  const auto allows = [](int64_t declared, int64_t size) { return declared == size || declared == TensorInfo::kOpen; };
  return !input.shape.empty() && allows(input.shape[0], 1) &&
         std::ranges::equal(std::span(input.shape).subspan(1), array.shape(), allows);
}

// NumPy makes float64 unless it is told otherwise, and one sample has no batch axis. Any other misfit is an error.
Tensor adapted(Tensor array, const TensorInfo& input) {
  if (array.dtype() == DType::kFloat64 && input.dtype != DType::kFloat64 && is_float(input.dtype)) {
    array = formats::writing::converted(array, input.dtype);
    print_message(text("input ", in_quotes(input.name), ": rounded from float64 to ", input.dtype));
  }
  if (array.dtype() != input.dtype || !lacks_only_the_batch(array, input)) return array;
  Shape shape{1};
  for (const int64_t size : array.shape()) shape.push_back(size);
  print_message(text("input ", in_quotes(input.name), ": taken as a batch of one, ", shape));
  return reshaped(array, shape);
}

// Gathers the arguments. Those without a name fill, in order, the inputs that the others leave.
class InputBinder {
 public:
  InputBinder(const Model& model, const ImageOptions& image_options)
      : model_(model), image_options_(image_options), tensors_(model.inputs().size()) {}

  void add(const std::string& argument) {
    const std::optional<Assignment> named = find_assignment(model_, argument);
    if (!named && names_no_file(argument)) refuse_unknown_name(model_, argument);
    const std::string path(named ? named->value : argument);
    in_context(printable(path), [&] {
      const Bytes file = Bytes::of_file(path);
      if (file.data.empty()) fail(ErrorKind::kInvalidInput, "the file is empty");
      if (named) {
        if (files::is_npz(file.data))
          fail(ErrorKind::kInvalidInput, "expected a .npy array after NAME=, got a .npz archive");
        set(named->input, fit(named->input, read_one(file.data)));
      } else if (files::is_npz(file.data)) {
        const std::vector<Tensor> tensors = match_members(model_, files::read_npz(file.data));
        for (size_t i = 0; i < tensors.size(); ++i) set(i, fit(i, tensors[i]));
      } else {
        unnamed_.emplace_back(printable(path), read_one(file.data));
      }
    });
  }

  std::vector<Tensor> finish() {
    std::vector<TensorInfo> missing;
    size_t used = 0;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (!tensors_[i] && used < unnamed_.size()) {
        const auto& argument = unnamed_[used++];
        tensors_[i] = in_context(argument.first, [&] { return fit(i, argument.second); });
      }
      if (!tensors_[i]) missing.push_back(model_.inputs()[i]);
    }
    if (!missing.empty()) fail(ErrorKind::kInvalidInput, "no INPUT was given for ", ports_text(missing));
    if (used < unnamed_.size()) {
      fail(ErrorKind::kInvalidInput, "too many inputs: expected ", tensors_.size(), " (", ports_text(model_.inputs()),
           "), got ", tensors_.size() + unnamed_.size() - used);
    }
    return tensors_;
  }

 private:
  using Contents = std::variant<Tensor, vision::Image>;

  Contents read_one(std::span<const std::byte> file) const {
    if (vision::is_image(file)) return vision::decode_image(file, image_options_.max_pixels);
    return files::read_npy(file);
  }

  Tensor fit(size_t input, const Contents& contents) const {
    if (const auto* tensor = std::get_if<Tensor>(&contents)) return adapted(*tensor, model_.inputs()[input]);
    const vision::ImageInput prepare(model_, input, image_options_);
    print_message(prepare.description());
    return prepare(std::get<vision::Image>(contents));
  }

  // Whether the argument can only be meant as NAME=FILE.
  static bool names_no_file(const std::string& argument) {
    std::error_code ignored;
    return argument.find('=') != std::string::npos && !std::filesystem::exists(argument, ignored);
  }

  void set(size_t input, const Tensor& tensor) {
    if (tensors_[input]) {
      fail(ErrorKind::kInvalidInput, "input ", in_quotes(model_.inputs()[input].name), " was given twice");
    }
    tensors_[input] = tensor;
  }

  const Model& model_;
  const ImageOptions& image_options_;
  std::vector<Tensor> tensors_;
  std::vector<std::pair<std::string, Contents>> unnamed_;  // With their paths.
};

}  // namespace

std::optional<Assignment> find_assignment(const Model& model, std::string_view argument) {
  std::optional<Assignment> best;
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const std::string prefix = model.inputs()[i].name + '=';
    if (!argument.starts_with(prefix)) continue;
    const std::string_view value = argument.substr(prefix.size());
    if (!best || value.size() < best->value.size()) best = {i, value};
  }
  return best;
}

void refuse_unknown_name(const Model& model, std::string_view argument) {
  fail(ErrorKind::kInvalidInput, printable(argument), ": the model has no input called ",
       in_quotes(argument.substr(0, argument.find('='))), "; its inputs are ", ports_text(model.inputs()));
}

std::vector<Tensor> read_inputs(const Model& model, const std::vector<std::string>& arguments,
                                const ImageOptions& image_options) {
  InputBinder binder(model, image_options);
  for (const std::string& argument : arguments) binder.add(argument);
  return binder.finish();
}

}  // namespace tercel::cli
