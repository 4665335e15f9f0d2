#include "tercel/tensor.h"

#include <atomic>
#include <cstring>

#include "base/buffer.h"
#include "base/check.h"
#include "base/tensor_access.h"

namespace tercel {
namespace {

size_t checked_count(std::span<const int64_t> shape) {
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; })) {
    fail(ErrorKind::kInvalidInput, "a tensor can't have the shape ", shape);
  }
  return element_count(shape);
}

}  // namespace

struct Tensor::Body {
  DType dtype;
  Shape shape;
  size_t size;
  const void* data;
  bool writable;
  std::shared_ptr<const void> owner;
};

Tensor::Tensor(DType dtype, std::span<const int64_t> shape) : Tensor(TensorAccess::uninitialized(dtype, shape)) {
  std::memset(mutable_data(), 0, byte_size());
}

Tensor Tensor::view(DType dtype, std::span<const int64_t> shape, const void* data, std::shared_ptr<const void> owner) {
  const size_t size = checked_count(shape);
  if (size == 0) return {dtype, shape};
  if (data == nullptr) fail(ErrorKind::kInvalidInput, "a tensor of shape ", shape, " can't view a null pointer");
  Tensor tensor;
  tensor.body_ = std::make_shared<Body>(Body{dtype, shape, size, data, false, std::move(owner)});
  return reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0 ? tensor : copy_of(tensor);
}

const Tensor::Body& Tensor::body() const {
  if (!body_) fail(ErrorKind::kInvalidInput, "the tensor is null");
  return *body_;
}

DType Tensor::dtype() const { return body().dtype; }
std::span<const int64_t> Tensor::shape() const { return body().shape; }
size_t Tensor::size() const { return body().size; }
const void* Tensor::data() const { return body().data; }

void* Tensor::mutable_data() {
  if (!body().writable) fail(ErrorKind::kInvalidInput, "the tensor is a read-only view");
  return const_cast<void*>(body_->data);
}

void Tensor::check_dtype(DType wanted) const {
  if (wanted != dtype()) fail(ErrorKind::kInvalidInput, "the tensor holds ", dtype(), ", not ", wanted);
}

void Tensor::check_size(size_t given) const {
  if (given != size()) fail(ErrorKind::kInvalidInput, "the shape ", shape(), " needs ", size(), " values, got ", given);
}

Tensor TensorAccess::uninitialized(DType dtype, const Shape& shape) {
  const size_t size = checked_count(shape);
  const auto buffer = std::make_shared<Buffer>(size * size_of(dtype));
  Tensor tensor;
  tensor.body_ = std::make_shared<Tensor::Body>(Tensor::Body{dtype, shape, size, buffer->data(), true, buffer});
  return tensor;
}

bool TensorAccess::is_only_handle(const Tensor& tensor) {
  if (tensor.body_.use_count() != 1) return false;
  // The count is read relaxed, and another thread may have used the elements just before it let go of them.
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  return Tensor::view(tensor.dtype(), shape, tensor.data(), std::make_shared<Tensor>(tensor));
}

Tensor copy_of(const Tensor& tensor) {
  Tensor copy = TensorAccess::uninitialized(tensor.dtype(), tensor.shape());
  std::memcpy(copy.mutable_data(), tensor.data(), tensor.byte_size());
  return copy;
}

}  // namespace tercel
