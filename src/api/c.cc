#include "tercel/c.h"

#include <cstdio>
#include <optional>

#include "api/model_impl.h"
#include "tercel/limits.h"
#include "tercel/session.h"

namespace tercel {
namespace {

static_assert(TERCEL_FLOAT32 == static_cast<int>(DType::kFloat32) && TERCEL_INT8 == static_cast<int>(DType::kInt8) &&
              TERCEL_COMPLEX64 == static_cast<int>(DType::kComplex64));

using Infos = std::vector<tercel_tensor_info>;

struct Ports {
  Infos inputs;
  Infos outputs;
};

// Of a fixed size, so that a failure to allocate can be reported too.
thread_local std::array<char, 4096> last_error;

tercel_status failure(tercel_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

tercel_status status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::kInvalidModel: return TERCEL_INVALID_MODEL;
    case Error::Kind::kUnsupported: return TERCEL_UNSUPPORTED;
    case Error::Kind::kInvalidInput: return TERCEL_INVALID_INPUT;
    case Error::Kind::kCancelled: return TERCEL_CANCELLED;
    case Error::Kind::kLimitExceeded: break;
  }
  return TERCEL_LIMIT_EXCEEDED;
}

template <class Body>
tercel_status attempt(std::initializer_list<const void*> required, const Body& body) noexcept {
  if (std::ranges::count(required, nullptr) > 0) return failure(TERCEL_INVALID_INPUT, "an argument is NULL");
  try {
    body();
    return TERCEL_OK;
  } catch (const Error& error) {
    return failure(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return failure(TERCEL_LIMIT_EXCEEDED, "out of memory");
  } catch (const std::exception& error) {
    return failure(TERCEL_INTERNAL_ERROR, error.what());
  }
}

Infos to_c(const std::vector<TensorInfo>& infos) {
  Infos result;
  for (const TensorInfo& info : infos) {
    const Quantization& quantization = info.quantization;
    result.push_back({info.name.c_str(), static_cast<tercel_dtype>(info.dtype), info.shape.size(), info.shape.data(),
                      quantization.scales.size(), quantization.scales.data(), quantization.zero_points.data(),
                      quantization.axis});
  }
  return result;
}

Tensor view_of(const tercel_tensor& tensor) {
  require(tensor.dtype >= TERCEL_FLOAT32 && tensor.dtype <= TERCEL_COMPLEX64, "there is no type ", tensor.dtype);
  require(tensor.shape != nullptr || tensor.rank == 0, "its shape is NULL");
  check_rank(tensor.rank);
  const auto dtype = static_cast<DType>(tensor.dtype);
  const Shape shape = std::span(tensor.shape, tensor.rank);
  const size_t needed = element_count(shape) * size_of(dtype);
  require(tensor.byte_size == needed, dtype, shape, " takes ", needed, " bytes, got ", tensor.byte_size);
  require(tensor.data != nullptr || needed == 0, "its data is NULL");
  return Tensor::view(dtype, shape, tensor.data);
}

}  // namespace
}  // namespace tercel

using tercel::attempt;

struct tercel_model {
  tercel::Model model;
  tercel::Ports main{tercel::to_c(model.inputs()), tercel::to_c(model.outputs())};
  std::vector<tercel::Ports> signatures;

  explicit tercel_model(tercel::Model loaded) : model(std::move(loaded)) {
    for (const tercel::Signature& signature : model.signatures()) {
      signatures.push_back({tercel::to_c(signature.inputs), tercel::to_c(signature.outputs)});
    }
  }

  void list(const char* signature, tercel::Infos tercel::Ports::*which, const tercel_tensor_info** infos,
            size_t* count) const {
    const auto& shared = tercel::ModelAccess::of(model);
    const tercel::Ports& ports =
        signature == nullptr ? main : signatures[&shared.signature(signature) - shared.file.signatures.data()];
    *infos = (ports.*which).data();
    *count = (ports.*which).size();
  }
};

struct tercel_session {
  tercel::Session session;
  std::vector<tercel::Tensor> inputs;
  std::vector<tercel::Tensor> results;  // Held through the next run, whose inputs may be views of them.
  std::vector<tercel_tensor> outputs;

  void run(const char* signature, std::span<const tercel_tensor> given) {
    inputs.clear();
    for (const tercel_tensor& tensor : given) {
      try {
        inputs.push_back(tercel::view_of(tensor));
      } catch (const tercel::Error& error) {
        tercel::fail(tercel::ErrorKind::kInvalidInput, "input ", inputs.size(), ": ", error.what());
      }
    }
    results = signature == nullptr ? session.run(inputs) : session.run(signature, inputs);
    outputs.clear();
    for (const tercel::Tensor& result : results) {
      outputs.push_back({static_cast<tercel_dtype>(result.dtype()), result.shape().size(), result.shape().data(),
                         result.data(), result.byte_size()});
    }
  }
};

const char* tercel_last_error() { return tercel::last_error.data(); }
const char* tercel_version() { return TERCEL_VERSION; }

tercel_status tercel_model_load(const char* path, tercel_model** model) {
  return attempt({path, model}, [&] { *model = new tercel_model(tercel::Model::load(path)); });
}

tercel_status tercel_model_from_bytes(const void* bytes, size_t size, tercel_model** model) {
  return attempt({bytes, model}, [&] {
    *model = new tercel_model(tercel::Model::from_bytes({static_cast<const std::byte*>(bytes), size}));
  });
}

void tercel_model_free(tercel_model* model) { delete model; }

const char* tercel_model_signature(const tercel_model* model, size_t index) {
  if (model == nullptr || index >= model->signatures.size()) return nullptr;
  return model->model.signatures()[index].name.c_str();
}

tercel_status tercel_model_inputs(const tercel_model* model, const char* signature, const tercel_tensor_info** infos,
                                  size_t* count) {
  return attempt({model, infos, count}, [&] { model->list(signature, &tercel::Ports::inputs, infos, count); });
}

tercel_status tercel_model_outputs(const tercel_model* model, const char* signature, const tercel_tensor_info** infos,
                                   size_t* count) {
  return attempt({model, infos, count}, [&] { model->list(signature, &tercel::Ports::outputs, infos, count); });
}

tercel_status tercel_session_create(const tercel_model* model, int threads, tercel_session** session) {
  return attempt({model, session},
                 [&] { *session = new tercel_session{tercel::Session(model->model, {.threads = threads})}; });
}

void tercel_session_free(tercel_session* session) { delete session; }

tercel_status tercel_session_run(tercel_session* session, const char* signature, const tercel_tensor* inputs,
                                 size_t input_count, const tercel_tensor** outputs, size_t* output_count) {
  return attempt({session, outputs, input_count > 0 ? inputs : static_cast<const void*>("")}, [&] {
    session->run(signature, {inputs, input_count});
    *outputs = session->outputs.data();
    if (output_count != nullptr) *output_count = session->outputs.size();
  });
}

tercel_status tercel_session_reset(tercel_session* session) {
  return attempt({session}, [&] { session->session.reset(); });
}

tercel_status tercel_session_cancel(tercel_session* session) {
  return attempt({session}, [&] { session->session.cancel(); });
}

tercel_status tercel_session_set_timeout(tercel_session* session, double seconds) {
  return attempt({session}, [&] { session->session.set_timeout(std::chrono::duration<double>(seconds)); });
}

tercel_status tercel_set_limit(const char* name, int64_t value) {
  return attempt({name}, [&] { tercel::set_limit(name, value); });
}
