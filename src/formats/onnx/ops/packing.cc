// Small codes packed into words. A row's codes, its groups and its words are all digits of one long number, the least
// significant first, so packing and unpacking are changes of radix.
#include <bit>
#include <numeric>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/tensors.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

// How the int64 numbers along a last axis are spelled with a fixed count of digits each.
class Numeral {
 public:
  Numeral(int64_t radix, int64_t digits) : radix_(radix), powers_{1} {
    while (std::ssize(powers_) < digits) powers_.push_back(checked_mul(powers_.back(), radix));
  }

  int64_t radix() const { return radix_; }
  int64_t digits() const { return std::ssize(powers_); }
  int64_t bit_width() const { return std::bit_width<uint64_t>(checked_mul(powers_.back(), radix_) - 1); }

  // How many numbers it takes to hold `count` digits.
  ValueId numbers_for(Builder& b, ValueId count) const {
    return b.add(Binary{kDiv}, {binary(b, kAdd, count, b.integers({digits() - 1})), b.integers({digits()})});
  }
  ValueId digits_in(Builder& b, ValueId count) const { return binary(b, kMul, count, b.integers({digits()})); }

  ValueId split(Builder& b, ValueId numbers) const {
    if (digits() == 1) return numbers;
    const int last = b[numbers].rank() - 1;
    const ValueId shifted = b.add(Binary{kDiv}, {unsqueeze(b, numbers, Shape{-1}), b.integers(powers_)});
    return reshape_to(b, binary(b, kMod, shifted, b.integers({radix_})),
                      {sizes_of(b, numbers, 0, last), digits_in(b, axis_size(b, numbers, last))});
  }

  // The last number's missing digits are zero.
  ValueId join(Builder& b, ValueId x) const {
    if (digits() == 1) return x;
    const int last = b[x].rank() - 1;
    const ValueId length = axis_size(b, x, last);
    const ValueId count = numbers_for(b, length);
    const ValueId pads = concat(b, {b.integers(Integers(2 * last + 1)), binary(b, kSub, digits_in(b, count), length)});
    x = reshape_to(b, b.add(Pad{}, {x, pads}), {sizes_of(b, x, 0, last), count, b.integers({digits()})});
    return reduce(b, Reduce::Kind::kSum, binary(b, kMul, x, b.integers(powers_)), Shape{-1}, false);
  }

 private:
  int64_t radix_;
  Integers powers_;
};

Numeral groups_of_codes(Context& c) {
  if (const auto bits = c.optional_attribute<int64_t>("bits")) {
    require(!c.optional_attribute<int64_t>("radix") && !c.optional_attribute<int64_t>("group_size"),
            "bits excludes radix and group_size");
    require(*bits >= 1 && *bits <= 8, "expected 1 to 8 bits, got ", *bits);
    return {int64_t{1} << *bits, 1};
  }
  const auto radix = c.attribute<int64_t>("radix");
  const auto size = c.attribute<int64_t>("group_size");
  require(radix >= 2 && radix <= 256 && size >= 1, "there are no groups of ", size, " codes of radix ", radix);
  return {radix, size};
}

// Groups and words as digits of the widest radix that makes up both.
struct Layout {
  Numeral group;
  Numeral word;

  static Layout of(const Numeral& codes, DType storage) {
    require(storage == DType::kUInt8 || storage == DType::kUInt32, "expected uint8 or uint32 words, got ", storage);
    const auto word_bits = static_cast<int64_t>(8 * size_of(storage));
    const int64_t bits = std::gcd(codes.bit_width(), word_bits);
    return {{int64_t{1} << bits, codes.bit_width() / bits}, {int64_t{1} << bits, word_bits / bits}};
  }
};

// Returns `convert(x)` as `dtype`, for a function of int64 rows along the last axis.
template <class Convert>
ValueId along_rows(Context& c, ValueId x, DType dtype, Convert&& convert) {
  Shape order = identity_permutation(c.b[x].rank());
  const int axis = c.axis(x, -1);
  std::swap(order[axis], order.back());
  return transpose(c.b, cast(c.b, convert(cast(c.b, transpose(c.b, x, order), DType::kInt64)), dtype), order);
}

ValueId lower_pack(Context& c) {
  Builder& b = c.b;
  const Numeral codes = groups_of_codes(c);
  const auto type = c.optional_attribute<int64_t>("output_type");
  const DType storage = type ? to_dtype(*type) : DType::kUInt8;
  const Layout layout = Layout::of(codes, storage);
  require(b[c.input(0)].dtype() == DType::kUInt8, "expected uint8 codes, got ", b[c.input(0)].dtype());
  return along_rows(c, c.input(0), storage, [&](ValueId x) {
    x = provided(b, x, binary(b, kLess, x, b.integers({codes.radix()})), text("a code must be below ", codes.radix()));
    return layout.word.join(b, layout.group.split(b, codes.join(b, x)));
  });
}

ValueId lower_unpack(Context& c) {
  Builder& b = c.b;
  const Numeral codes = groups_of_codes(c);
  const Layout layout = Layout::of(codes, b[c.input(0)].dtype());
  const ValueId count = at_least(b, number_input(c, 1), 0, "the count");
  return along_rows(c, c.input(0), DType::kUInt8, [&](ValueId words) {
    const int last = b[words].rank() - 1;
    const ValueId needed = layout.word.numbers_for(b, layout.group.digits_in(b, codes.numbers_for(b, count)));
    const ValueId end = provided(b, count, binary(b, kEqual, needed, axis_size(b, words, last)),
                                 "the count doesn't match the number of words");
    const ValueId all = codes.split(b, layout.group.join(b, layout.word.split(b, words)));
    return b.add(Slice{}, {all, b.integers({0}), end, b.integers({last})});
  });
}

constexpr Lowering kPackingLowerings[] = {{"Pack", lower_pack}, {"Unpack", lower_unpack}};

}  // namespace

Lowerings packing_lowerings() { return kPackingLowerings; }

}  // namespace tercel::formats::onnx
