// Einstein summation and determinants.
#include <map>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "ir/ops/determinant.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

// A label for each axis: its letter, or for the axes of an ellipsis the codes n, ..., 2, 1.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// Those of `labels` that are, or are not, among `others`.
Labels filter(Labels labels, const Labels& others, bool among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int code = count; code > 0; --code) labels += static_cast<char>(code);
  return labels;
}

// The labels of one term of an equation, whose ellipsis, if it has one, stands for `hidden` axes.
Labels parse_term(std::string_view term, int hidden) {
  const size_t dots = std::min(term.find(kEllipsis), term.size());
  Labels labels(term);
  labels.erase(dots, kEllipsis.size());
  const auto is_letter = [](char x) { return (x >= 'a' && x <= 'z') || (x >= 'A' && x <= 'Z'); };
  require(std::ranges::all_of(labels, is_letter), "the term ", in_quotes(term), " is not letters and one ellipsis");
  return dots < term.size() ? labels.insert(dots, ellipsis_labels(hidden)) : labels;
}

// A tensor with labelled axes.
struct Labelled {
  ValueId value;
  Labels labels;

  int axis(char label) const { return static_cast<int>(labels.find(label)); }
  int rank() const { return static_cast<int>(labels.size()); }
};

Labelled arranged(Builder& b, const Labelled& term, const Labels& labels) {
  Shape order;
  for (const char label : labels) order.push_back(term.axis(label));
  return {transpose(b, term.value, order), labels};
}

// Keeps only the diagonal of axes that have the same label.
Labelled without_repeats(Builder& b, Labelled term) {
  for (int first = 0; first < term.rank();) {
    const size_t second = term.labels.find(term.labels[first], first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    Shape order = identity_permutation(term.rank());
    std::rotate(order.begin() + first + 1, order.begin() + second, order.begin() + second + 1);
    const ValueId x = transpose(b, term.value, order);
    const ValueId side = axis_size(b, x, first);
    const ValueId area = binary(b, kMul, side, side);
    const ValueId flat = reshape_to(b, x, {sizes_of(b, x, 0, first), area, sizes_of(b, x, first + 2, term.rank())});
    term.value = b.add(Slice{}, {flat, b.integers({0}), area, b.integers({first}), binary_scalar(b, kAdd, side, 1)});
    term.labels.erase(second, 1);
  }
  return term;
}

// Sums over the axes whose labels are not `needed`.
Labelled summed(Builder& b, const Labelled& term, const Labels& needed) {
  Shape axes;
  for (const char label : filter(term.labels, needed, false)) axes.push_back(term.axis(label));
  if (axes.empty()) return term;
  return {reduce(b, Reduce::Kind::kSum, term.value, axes, false), filter(term.labels, needed, true)};
}

// Repeats an axis of size 1 to the size that `other` has for its label, for each of `labels`.
Labelled stretched(Builder& b, Labelled term, const Labelled& other, const Labels& labels) {
  for (const char label : labels) {
    const Dim& size = b[term.value].dims()[term.axis(label)];
    if (!size.may_be(1) || size.is(b[other.value].dims()[other.axis(label)])) continue;
    const ValueId ones = b.integers(Shape::filled(term.rank() - term.axis(label) - 1, 1));
    term.value = b.add(Broadcast{}, {term.value, concat(b, {axis_size(b, other.value, other.axis(label)), ones})});
  }
  return term;
}

// The product of two terms, summed over the labels that they share and that are not `needed`.
Labelled contracted(Builder& b, Labelled left, Labelled right, const Labels& needed) {
  const Labels shared = filter(left.labels, right.labels, true);
  const Labels batch = filter(shared, needed, true);
  const Labels inner = filter(shared, needed, false);
  const Labels rows = filter(left.labels, shared, false);
  const Labels columns = filter(right.labels, shared, false);
  left = arranged(b, stretched(b, left, right, inner), batch + rows + inner);
  right = arranged(b, stretched(b, right, left, inner), batch + inner + columns);

  const auto lead = static_cast<int>(batch.size());
  const int left_cut = lead + static_cast<int>(rows.size());
  const int right_cut = lead + static_cast<int>(inner.size());
  const auto matrices = [&](ValueId x, int cut) {
    return reshape_to(b, x,
                      {sizes_of(b, x, 0, lead), size_product(b, x, lead, cut), size_product(b, x, cut, b[x].rank())});
  };
  const ValueId depth = sizes_of(b, left.value, left_cut, left.rank());
  const ValueId agree = binary(b, kEqual, depth, sizes_of(b, right.value, lead, right_cut));
  const ValueIds factors = {matrices(left.value, left_cut), matrices(right.value, right_cut)};
  const ValueId product = inner.empty() ? b.add(Binary{kMul}, factors) : b.add(MatMul{}, factors);
  ValueId shape = concat(b, {sizes_of(b, product, 0, lead), sizes_of(b, left.value, lead, left_cut),
                             sizes_of(b, right.value, right_cut, right.rank())});
  // MatMul compares only the products of the summed axes' sizes.
  if (inner.size() > 1) shape = provided(b, shape, agree, "the axes of one label differ in size");
  return {reshape_to(b, product, {shape}), batch + rows + columns};
}

std::vector<Labelled> parse_operands(Context& c, std::string_view terms) {
  require(std::ranges::count(terms, ',') + 1 == static_cast<int64_t>(c.input_count()), "the terms ", in_quotes(terms),
          " don't match ", c.input_count(), " inputs");
  std::vector<Labelled> operands;
  for (const ValueId x : c.inputs()) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int hidden = c.b[x].rank() - static_cast<int>(parse_term(term, 0).size());
    operands.push_back({x, parse_term(term, hidden)});
    require(operands.back().rank() == c.b[x].rank(), "the term ", in_quotes(term), " doesn't fit the shape ",
            c.b[x].dims());
  }
  return operands;
}

// Without a term of its own, the result has the ellipsis and then the letters that occur once, in ASCII order.
Labels result_labels(const std::vector<Labelled>& operands, std::optional<std::string_view> term) {
  std::map<char, int> uses;
  for (const Labelled& operand : operands) {
    for (const char label : operand.labels) ++uses[label];
  }
  int hidden = 0;
  Labels single;
  for (const auto& [label, count] : uses) {
    if (label <= kMaxRank) ++hidden;
    if (label > kMaxRank && count == 1) single += label;
  }
  if (!term) return ellipsis_labels(hidden) + single;
  Labels labels = parse_term(*term, hidden);
  for (const char label : labels) {
    require(uses.erase(label) == 1, "the result ", in_quotes(*term), " repeats a letter or has one that no input has");
  }
  return labels;
}

ValueId lower_einsum(Context& c) {
  std::string equation(c.attribute<std::string_view>("equation"));
  std::erase(equation, ' ');
  const std::string_view sides = equation;
  const size_t arrow = sides.find("->");
  const std::vector<Labelled> operands = parse_operands(c, sides.substr(0, arrow));
  const Labels wanted =
      result_labels(operands, arrow != std::string_view::npos ? std::optional(sides.substr(arrow + 2)) : std::nullopt);

  // From left to right, summing over each label as soon as nothing later has it.
  std::map<char, size_t> last_use;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (const char label : operands[i].labels) last_use[label] = i;
  }
  Labelled total{kNoValue, {}};
  for (size_t i = 0; i < operands.size(); ++i) {
    Labels needed = wanted;
    for (const auto& [label, last] : last_use) {
      if (last > i) needed += label;
    }
    const Labelled next = summed(c.b, without_repeats(c.b, operands[i]), needed + total.labels);
    total = i == 0 ? next : contracted(c.b, total, next, needed);
  }
  return arranged(c.b, total, wanted).value;
}

ValueId lower_det(Context& c) { return c.b.add(Determinant{}, {c.input(0)}); }

constexpr Lowering kAlgebraLowerings[] = {{"Det", lower_det}, {"Einsum", lower_einsum}};

}  // namespace

Lowerings algebra_lowerings() { return kAlgebraLowerings; }

}  // namespace tercel::formats::onnx
