// What an operator demands of its data. A pipeline can't fail, so the driver looks before it calls one.
#include <algorithm>

#include "halide/translation.h"
#include "ir/compose.h"
#include "ir/ops/expect.h"
#include "ir/ops/gather.h"

namespace tercel::halide {
namespace {

using enum BinaryKind;

void add_check(Scope& scope, std::string_view function, const Array& array, const std::string& more = "") {
  scope.program.include("checks.h");
  scope.program.add_statement(text("CHECK((", function, "(", scope.program.read(array), more, ")));"));
}

void expect_true(Scope& scope, Array condition, const std::string& complaint) {
  condition.dtype = DType::kUInt8;
  add_check(scope, "expect_nonzero", condition, ", " + c_string(complaint));
}

bool is_known_to_be(const ir::Value& value, int64_t least, int64_t most = INT64_MAX) {
  return value.constant && std::ranges::all_of(to_vector<int64_t>(value.constant->load()),
                                               [&](int64_t x) { return x >= least && x <= most; });
}

// A negative power is a quotient.
void check_power(Scope& scope, const ir::Node& node) {
  ir::Builder b;
  b.set_origin(node.origin);
  const ir::ValueId base = b.input("", scope.graph[node.inputs[0]].type);
  const ir::ValueId exponent = b.input("", scope.graph[node.inputs[1]].type);
  const ir::ValueId zero = b.scalar(b[base].dtype(), 0);
  const ir::ValueId has_base = unary(b, UnaryKind::kNot, binary(b, kEqual, base, zero));
  b.output("", binary(b, kOr, has_base, binary(b, kLessEqual, zero, exponent)));
  const std::array operands = {scope.array_of(node.inputs[0]), scope.array_of(node.inputs[1])};
  expect_true(scope, Scope(scope.program, b.graph(), scope.refusals).translate(operands)[0],
              "integer division by zero");
}

void check_binary(Scope& scope, const ir::Node& node, BinaryKind kind) {
  const ir::Value& second = scope.graph[node.inputs[1]];
  if (!is_integer(second.dtype())) return;
  if (kind >= kDiv && kind <= kFloorMod) {
    if (is_known_to_be(second, 1)) return;
    add_check(scope, "expect_nonzero", scope.array_of(node.inputs[1]), ", \"integer division by zero\"");
  } else if ((kind == kPow || kind == kShiftLeft || kind == kShiftRight) && is_signed_integer(second.dtype()) &&
             !is_known_to_be(second, 0)) {
    kind == kPow ? check_power(scope, node) : add_check(scope, "expect_shifts", scope.array_of(node.inputs[1]));
  }
}

void check_indices(Scope& scope, const ir::Node& node, int first_axis, int64_t depth) {
  const Shape sizes = scope.graph[node.inputs[0]].type.shape().slice(first_axis, first_axis + static_cast<int>(depth));
  if (depth == 0) return;
  const int64_t least = *std::ranges::min_element(sizes);
  if (is_known_to_be(scope.graph[node.inputs[1]], -least, least - 1)) return;
  add_check(scope, "expect_indices", scope.array_of(node.inputs[1]), text(", {", join(sizes, ", "), "}"));
}

}  // namespace

void check_operands(Scope& scope, const ir::Node& node) {
  if (const auto* op = node.op.as<ir::Binary>()) check_binary(scope, node, op->kind);
  if (const auto* op = node.op.as<ir::Expect>()) expect_true(scope, scope.array_of(node.inputs[1]), op->complaint);
  if (const auto* op = node.op.as<ir::Gather>()) check_indices(scope, node, op->axis, 1);
  if (const auto* op = node.op.as<ir::GatherNd>()) {
    check_indices(scope, node, op->batch_dims, scope.graph[node.inputs[1]].type.shape().back());
  }
}

}  // namespace tercel::halide
