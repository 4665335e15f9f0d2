// MNN has no kernels for strings. These operators mean what TensorFlow's of the same names do.
#include "formats/mnn/ops/strings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "formats/mnn/lowering.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using Type = schema::OpType;

constexpr int kMaxWidth = 1024;  // Also of the digits after the point.

TensorType strings_of_shape(Dims dims) {
  dims.push_back(Dim::unknown());
  return {DType::kUInt8, dims};
}

// (numbers or bool) -> strings, as by printf in the C locale.
struct Print {
  std::chars_format format = std::chars_format::fixed;
  int precision = 6;
  int width = 0;
  char flag = 0;  // One of printf's: '0', '-', '+' or ' '.

  std::string describe() const { return "print"; }
  TensorType infer(const ir::Operands& in) const { return strings_of_shape(in[0].dims()); }

  std::string print(double x, DType dtype) const {
    if (dtype == DType::kBool) return x != 0 ? "true" : "false";
    std::array<char, kMaxWidth + 64> digits;
    char* const end =
        std::to_chars(digits.begin(), digits.end(), std::abs(x), format, is_float(dtype) ? precision : 0).ptr;
    const std::string sign = std::signbit(x) ? "-" : std::string(flag == '+' || flag == ' ' ? 1 : 0, flag);
    std::string result = sign + std::string(digits.begin(), end);
    const size_t missing = std::max<int64_t>(width - std::ssize(result), 0);
    if (flag == '0' && std::isfinite(x)) return result.insert(sign.size(), missing, '0');
    return result.insert(flag == '-' ? result.size() : 0, missing, ' ');
  }

  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
    std::vector<std::string> strings;
    for (const double x : to_vector<double>(operands[0])) strings.push_back(print(x, operands[0].dtype()));
    return {pack_strings(operands[0].shape(), strings)};
  }
};

// (strings [..., count]) -> strings [...]
struct Join {
  std::string separator;

  std::string describe() const { return "join"; }
  TensorType infer(const ir::Operands& in) const {
    return strings_of_shape({in[0].dims().begin(), in[0].dims().end() - 2});
  }

  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
    const Shape shape = operands[0].shape();
    const Shape outer = shape.slice(0, shape.rank() - 2);
    const int64_t count = shape[outer.rank()];
    const int64_t length = shape.back();
    const auto* next = static_cast<const char*>(operands[0].data());
    std::vector<std::string> strings(element_count(outer));
    for (std::string& joined : strings) {
      for (int64_t i = 0; i < count; ++i, next += length) {
        const std::string_view padded(next, length);
        joined.append(i > 0 ? separator : "").append(padded.substr(0, padded.find_last_not_of('\0') + 1));
      }
    }
    return {pack_strings(outer, strings)};
  }
};

ValueId as_string(Context& c) {
  const auto& table = c.parameters<schema::AsString>();
  const std::string_view fill = view(table.fill());
  if (fill.size() > 1 || fill.find_first_not_of("0-+ ") != std::string_view::npos) {
    unsupported("the fill ", in_quotes(abbreviated(fill)));
  }
  if (std::max(table.width(), table.precision()) > kMaxWidth) unsupported("a width or precision above ", kMaxWidth);
  const ValueId x = table.type() == schema::DataType::BOOL ? cast(c.b, c.input(0), DType::kBool) : c.input(0);
  require(!table.scientific() || !table.shortest(), "it asks for both the scientific and the shortest form");
  require(is_float(c.b[x].dtype()) || (!table.scientific() && !table.shortest() && table.precision() <= 0),
          "only floats have a precision, a scientific or a shortest form");
  Print print{.width = std::max(table.width(), 0), .flag = fill.empty() ? '\0' : fill[0]};
  if (table.precision() >= 0) print.precision = table.precision();
  if (table.scientific()) print.format = std::chars_format::scientific;
  if (table.shortest()) print.format = std::chars_format::general;
  return c.b.add(print, {x});
}

// The axes are joined in the order of their list, so the first of them varies fastest.
ValueId reduce_join(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::ReduceJoin>();
  ValueId x = c.input(0);
  const int rank = b[x].rank() - 1;
  require(b[x].dtype() == DType::kUInt8 && rank >= 0, "expected strings, got ", b[x].type);
  const std::vector<int64_t> axes = c.known_integers(1, "axes");
  Shape order = identity_permutation(rank + 1);
  Shape joined;
  for (const int64_t listed : axes) {
    const auto kept_end = order.begin() + rank - joined.rank();
    const auto found = std::find(order.begin(), kept_end, normalize_axis(listed, rank));
    require(found != kept_end, "the axes ", axes, " repeat one");
    joined.push_back(*found);
    std::rotate(found, found + 1, kept_end);
  }
  const int kept = rank - joined.rank();
  x = transpose(b, x, order);
  x = reshape_to(b, x, {sizes_of(b, x, 0, kept), size_product(b, x, kept, rank), sizes_of(b, x, rank, rank + 1)});
  const ValueId y = b.add(Join{std::string(view(table.separator()))}, {x});
  return table.keep_dims() ? unsqueeze(b, y, joined) : y;
}

bool gives_strings(const schema::Op& op) {
  if (const auto* blob = op.parameters_as_Blob()) return blob->type() == schema::DataType::STRING;
  if (const auto* input = op.parameters_as_Input()) return input->type() == schema::DataType::STRING;
  return op.type() == Type::AsString || op.type() == Type::ReduceJoin;
}

constexpr Lowering kStringLowerings[] = {{Type::AsString, as_string}, {Type::ReduceJoin, reduce_join}};

}  // namespace

Tensor pack_strings(Shape shape, std::span<const std::string> strings) {
  require(element_count(shape) == std::ssize(strings), "expected strings of the shape ", shape, ", got ",
          strings.size());
  check_rank(shape.rank() + 1);
  int64_t length = 1;
  for (const std::string& string : strings) length = std::max<int64_t>(length, std::ssize(string));
  shape.push_back(length);
  Tensor packed(DType::kUInt8, shape);
  uint8_t* next = packed.mutable_values<uint8_t>().data();
  for (const std::string& string : strings) std::ranges::copy(string, std::exchange(next, next + length));
  return packed;
}

void refuse_misread_strings(Reading& reading, const Body& body) {
  std::set<int32_t> strings;
  for (const schema::Op* op : *body.operators) {
    const bool reads = std::ranges::any_of(items(op->inputs()), [&](int32_t x) { return strings.contains(x); });
    const bool hands_on = reads && op->type() == Type::Identity;
    if (reads && !hands_on && op->type() != Type::ReduceJoin) reading.refuse(*op, text(type_of(*op), " with strings"));
    if (hands_on || gives_strings(*op)) strings.insert(items(op->outputs()).begin(), items(op->outputs()).end());
  }
}

Lowerings string_lowerings() { return kStringLowerings; }

}  // namespace tercel::formats::mnn
