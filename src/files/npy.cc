#include "files/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include "base/check.h"
#include "base/strided.h"
#include "base/tensor_access.h"

namespace tercel::files {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  DType dtype;
  std::string_view code;
};

// NumPy saves a bfloat16 of ml_dtypes as two opaque bytes.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {DType::kFloat32, "f4"},
    {DType::kFloat64, "f8"},
    {DType::kFloat16, "f2"},
    {DType::kBFloat16, "V2"},
    {DType::kInt8, "i1"},
    {DType::kInt16, "i2"},
    {DType::kInt32, "i4"},
    {DType::kInt64, "i8"},
    {DType::kUInt8, "u1"},
    {DType::kUInt16, "u2"},
    {DType::kUInt32, "u4"},
    {DType::kUInt64, "u8"},
    {DType::kBool, "b1"},
    {DType::kComplex64, "c8"},
});

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::kInvalidInput, parts...);
}

struct Header {
  DType dtype;
  bool big_endian;
  bool fortran_order;
  Shape shape;
};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view header) : rest_(header) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    parse_items("{", "}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) refuse("expected an array of numbers, got one of records");
        descr = parse_string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = parse_shape();
      } else {
        refuse("the .npy header has the unknown key ", in_quotes(key));
      }
    });
    if (!descr || !fortran_order || !shape) refuse("the .npy header lacks 'descr', 'fortran_order' or 'shape'");
    return {dtype_from(*descr), descr->starts_with('>'), *fortran_order, *shape};
  }

 private:
  static DType dtype_from(std::string_view descr) {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const TypeCode& type : kTypeCodes) {
      if (type.code == code) return type.dtype;
    }
    refuse("expected an array of floats, integers or booleans, got the NumPy type ", in_quotes(descr));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    refuse("the .npy header is corrupt: expected ", wanted, ", got ", in_quotes(rest_.substr(0, 16)));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(in_quotes(token));
  }

  template <class ParseItem>
  void parse_items(std::string_view open, std::string_view close, ParseItem&& parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) unexpected("a string");
    const std::string_view value = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return value;
  }

  Shape parse_shape() {
    Shape shape;
    parse_items("(", ")", [&] {
      int64_t size = -1;
      const char* const end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size).ptr;
      if (size < 0) unexpected("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers.
      shape.push_back(size);
    });
    return shape;
  }

  std::string_view rest_;
};

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Removes `count` bytes from the front of `rest`, and returns them.
std::span<const std::byte> take(std::span<const std::byte>& rest, size_t count, std::string_view what) {
  if (count > rest.size())
    refuse("the array is cut short: expected ", count, " bytes of ", what, ", got ", rest.size());
  const std::span<const std::byte> front = rest.first(count);
  rest = rest.subspan(count);
  return front;
}

Header take_header(std::span<const std::byte>& rest) {
  if (!is_npy(rest)) refuse("expected a .npy array, but it starts with ", in_quotes(as_text(rest).substr(0, 16)));
  const int version = std::to_integer<int>(take(rest, kMagic.size() + 2, "signature")[kMagic.size()]);
  if (version < 1 || version > 3) refuse("expected .npy version 1, 2 or 3, got ", version);
  size_t length = 0;
  const std::span<const std::byte> field = take(rest, version == 1 ? 2 : 4, "header length");
  for (size_t i = 0; i < field.size(); ++i) length |= std::to_integer<size_t>(field[i]) << (8 * i);
  return HeaderParser(as_text(take(rest, length, "header"))).parse();
}

Tensor from_fortran_order(const Tensor& stored) {
  const Shape shape = stored.shape();
  Shape strides = Shape::filled(shape.rank(), 1);
  for (int axis = 1; axis < shape.rank(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  Tensor tensor = TensorAccess::uninitialized(stored.dtype(), shape);
  copy_strided({shape, {strides, strides_of(shape)}}, stored.data(), tensor.mutable_data(), size_of(stored.dtype()));
  return tensor;
}

}  // namespace

bool is_npy(std::span<const std::byte> bytes) { return as_text(bytes).starts_with(kMagic); }

Tensor read_npy(std::span<const std::byte> bytes) {
  const Header header = take_header(bytes);
  const size_t width = size_of(header.dtype);
  const std::span<const std::byte> data =
      take(bytes, element_count(header.shape) * width, text(header.dtype, header.shape));
  if (!bytes.empty()) refuse(bytes.size(), " unexpected bytes follow the array of ", header.dtype, header.shape);

  Tensor tensor = TensorAccess::uninitialized(header.dtype, header.shape);
  auto* const elements = static_cast<std::byte*>(tensor.mutable_data());
  if (header.dtype == DType::kBool) {
    std::transform(data.begin(), data.end(), elements, [](std::byte value) { return std::min(value, std::byte{1}); });
  } else {
    std::copy(data.begin(), data.end(), elements);
  }
  if (header.big_endian) {
    const size_t word = header.dtype == DType::kComplex64 ? sizeof(float) : width;
    for (size_t at = 0; at < data.size(); at += word) std::reverse(elements + at, elements + at + word);
  }
  return header.fortran_order && !data.empty() ? from_fortran_order(tensor) : tensor;
}

std::string npy_bytes(const Tensor& tensor) {
  const auto* const type = std::find_if(kTypeCodes.begin(), kTypeCodes.end(),
                                        [&](const TypeCode& entry) { return entry.dtype == tensor.dtype(); });
  std::string header =
      text("{'descr': '", size_of(tensor.dtype()) == 1 ? "|" : "<", type->code, "', 'fortran_order': False, 'shape': (",
           join(tensor.shape(), ", "), tensor.shape().size() == 1 ? ",), }" : "), }");
  // The signature, version and length come first, a newline last, and the data starts on a multiple of 64 bytes.
  constexpr size_t kFraming = kMagic.size() + 5;
  header.append((64 - (kFraming + header.size()) % 64) % 64, ' ').push_back('\n');

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  return bytes;
}

}  // namespace tercel::files
