// Operators that sort, search or scatter, and others that Halide would not make faster. The driver calls the kernels of
// src/ir/plain, which are the reference too.
#include "halide/translation.h"
#include "ir/ops/detection.h"
#include "ir/ops/determinant.h"
#include "ir/ops/fft.h"
#include "ir/ops/random.h"
#include "ir/ops/ranged.h"
#include "ir/ops/region_pool.h"
#include "ir/ops/scatter.h"
#include "ir/ops/top_k.h"
#include "ir/plain/determinant.h"
#include "ir/plain/fft.h"
#include "ir/plain/top_k.h"

namespace tercel::halide {
namespace {

// C++ has no 16-bit floats, so kernels see float32 for them.
DType work_type(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? DType::kFloat32 : dtype; }

Array as_bytes(const Array& array) { return {array.block, array.offset, DType::kUInt8, {array.byte_size()}}; }

// A C++ expression. A string is one already.
struct Code {
  // NOLINTBEGIN(google-explicit-constructor)
  Code(std::string expression) : code(std::move(expression)) {}
  Code(const char* expression) : code(expression) {}
  Code(bool value) : code(value ? "true" : "false") {}
  Code(std::integral auto value) : code(std::to_string(value)) {}
  Code(float value) : code(exact_number(value, "INFINITY", "NAN")) {}
  // NOLINTEND(google-explicit-constructor)

  std::string code;
};

std::string to_text(const Code& expression) { return expression.code; }
Code braced(const std::vector<Code>& parts) { return text("{", join(parts, ", "), "}"); }
Code field(std::string_view name, const Code& value) { return text(".", name, " = ", value); }
Code choice(std::string_view type, auto value) { return text("plain::", type, "{", static_cast<int>(value), "}"); }

// One call of a kernel, with the conversions around it.
class Kernel {
 public:
  Kernel(Scope& scope, const ir::Node& node) : scope_(scope), node_(node) {
    scope.program.add_statement("// " + node.op.describe());
    for (const ir::ValueId id : node.inputs) inputs.push_back(scope.array_of(id));
    for (const ir::ValueId id : node.outputs) outputs.push_back(scope.array_of(id));
  }

  std::vector<Array> inputs;
  std::vector<Array> outputs;

  // Conversions are statements too, so this comes before any argument is spelled.
  void use_work_types() {
    for (Array& x : inputs) x = scope_.converted(node_, x, work_type(x.dtype));
    for (Array& y : outputs) {
      if (y.dtype != work_type(y.dtype)) y = scope_.program.temporary(work_type(y.dtype), y.shape);
    }
    converts_ = true;
  }

  Code read(size_t index) { return text("elements(", scope_.program.read(inputs[index]), ")"); }
  Code write(size_t index = 0) { return text("elements(", scope_.program.written(outputs[index]), ")"); }
  Code scratch(int64_t bytes) {
    return text("elements(", scope_.program.written(scope_.program.temporary(DType::kUInt8, {bytes})), ")");
  }

  // A kernel can fail if its last argument is `complain`.
  void call(std::string_view header, std::string_view function, const std::vector<Code>& arguments) {
    scope_.program.include("plain.h");
    scope_.program.include(text("plain/", header));
    const std::string expression = text("plain::", function, "(", join(arguments, ", "), ")");
    scope_.program.add_statement(arguments.back().code == "complain" ? text("CHECK((", expression, "));")
                                                                     : expression + ";");
    for (size_t i = 0; converts_ && i < outputs.size(); ++i) {
      scope_.alias(node_.outputs[i], scope_.converted(node_, outputs[i], scope_.graph[node_.outputs[i]].dtype()));
    }
  }

  void convert(size_t index, DType dtype) { inputs[index] = scope_.converted(node_, inputs[index], dtype); }

 private:
  Scope& scope_;
  const ir::Node& node_;
  bool converts_ = false;
};

void add(Kernel& k, const ir::DetectBoxes& op) {
  for (size_t i = 0; i < k.inputs.size(); ++i) {
    if (is_float(k.inputs[i].dtype)) k.convert(i, DType::kFloat32);
  }
  const auto rows = [&](size_t index, plain::Detection::Encoding encoding) {
    return braced({k.read(index), k.inputs[index].shape.back(), braced({encoding.scale, encoding.zero})});
  };
  k.call(
      "detection.h", "detect_boxes",
      {braced({field("classes", op.classes), field("max_detections", op.max_detections),
               field("classes_per_box", op.classes_per_box), field("max_per_class", op.max_per_class),
               field("suppression", choice("Detection::Suppression", op.suppression)), field("min_score", op.min_score),
               field("max_overlap", op.max_overlap), field("y_scale", op.y_scale), field("x_scale", op.x_scale),
               field("height_scale", op.height_scale), field("width_scale", op.width_scale)}),
       rows(0, op.offsets), rows(1, op.scores), rows(2, op.anchors),
       braced({k.write(0), k.write(1), k.write(2), k.write(3)}),
       k.scratch(plain::detection_scratch_bytes(op, k.inputs[2].shape[0]))});
}

void add(Kernel& k, const ir::TopK& op) {
  k.use_work_types();
  const AxisSplit along = split_at(k.inputs[0].shape, op.axis);
  k.call("top_k.h", "top_k",
         {op.greatest, k.read(0), along.size, along.inner, k.write(ir::TopK::kValues), k.write(ir::TopK::kIndices),
          k.scratch(plain::top_k_scratch_bytes(along.size))});
}

void add(Kernel& k, const ir::ScatterNd& op) {
  const auto depth = static_cast<int>(k.inputs[1].shape.back());
  const std::string sizes =
      text("std::array<int64_t, ", depth, ">{", join(k.inputs[0].shape.slice(0, depth), ", "), "}");
  if (op.reduction == plain::Reduction::kNone) {
    for (Array* array : {k.inputs.data(), &k.inputs[2], k.outputs.data()}) *array = as_bytes(*array);
  } else {
    k.use_work_types();
  }
  k.call("scatter.h", "scatter",
         {choice("Reduction", op.reduction), k.read(0), sizes, k.read(1), k.read(2), k.write(), "complain"});
}

void add(Kernel& k, const ir::Fft& op) {
  k.use_work_types();
  const int64_t length = k.inputs[0].shape.end()[-2];
  k.call("fft.h", "fft", {op.inverse, k.read(0), length, k.write(), k.scratch(plain::fft_scratch_bytes(length))});
}

void add(Kernel& k, const ir::Determinant& /*op*/) {
  k.use_work_types();
  const int64_t n = k.inputs[0].shape.back();
  k.call("determinant.h", "determinants", {k.read(0), n, k.write(), k.scratch(plain::determinant_scratch_bytes(n))});
}

void add(Kernel& k, const ir::Random& op) {
  k.call("random.h", "random", {choice("Distribution", op.distribution), text(op.seed, "U"), k.read(1), k.write()});
}

void add(Kernel& k, const ir::RegionPool& op) {
  k.use_work_types();
  const Shape& x = k.inputs[0].shape;
  k.call("region_pool.h", "pool_regions",
         {braced({field("kind", choice("Regions::Kind", op.kind)), field("rows", op.rows), field("columns", op.columns),
                  field("scale", op.scale), field("samples", op.samples), field("half_pixel", op.half_pixel)}),
          k.read(0), braced({x[0], x[1], x[2], x[3]}), k.read(1), k.read(2), k.write(),
          k.scratch(plain::region_scratch_bytes(op, {x[0], x[1], x[2], x[3]})), "complain"});
}

Code span_of(Kernel& k, size_t first, DType dtype) {
  return braced(
      {text(k.read(first), "[0]"), text(k.read(first + 1), "[0]"), range_of(dtype).low, range_of(dtype).high});
}

void add(Kernel& k, const ir::ToRanged& op) {
  k.call("ranged.h", "to_ranged",
         {choice("RangeFormula", op.formula), op.ties == Ties::kAway, op.unbounded, k.read(0), span_of(k, 1, op.to),
          k.write()});
}

void add(Kernel& k, const ir::FromRanged& op) {
  k.call("ranged.h", "from_ranged",
         {choice("RangeFormula", op.formula), k.read(0), span_of(k, 1, k.inputs[0].dtype), k.write()});
}

void add(Kernel& k, const ir::NarrowRanged& /*op*/) {
  k.call("ranged.h", "narrow_ranged",
         {k.read(0), span_of(k, 1, DType::kInt32), span_of(k, 3, DType::kUInt8), k.write(), "complain"});
}

void add(Kernel& k, const ir::DeriveRange& op) {
  k.call("ranged.h", "derive_range",
         {choice("RangeRule", op.rule), span_of(k, 0, op.dtype), span_of(k, k.inputs.size() - 2, op.dtype),
          text(k.write(0), "[0]"), text(k.write(1), "[0]"), "complain"});
}

template <class Op>
bool add_if_it_is(Scope& scope, const ir::Node& node) {
  if (!node.op.is<Op>()) return false;
  Kernel kernel(scope, node);
  add(kernel, *node.op.as<Op>());
  return true;
}

template <class... Ops>
bool add_any_of(Scope& scope, const ir::Node& node) {
  return (add_if_it_is<Ops>(scope, node) || ...);
}

}  // namespace

bool call_plain_kernel(Scope& scope, const ir::Node& node) {
  return add_any_of<ir::DetectBoxes, ir::TopK, ir::ScatterNd, ir::Fft, ir::Determinant, ir::Random, ir::RegionPool,
                    ir::ToRanged, ir::FromRanged, ir::NarrowRanged, ir::DeriveRange>(scope, node);
}

}  // namespace tercel::halide
