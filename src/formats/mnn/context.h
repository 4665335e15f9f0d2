#pragma once

#include <string_view>
#include <vector>

#include "base/check.h"
#include "formats/mnn/layout.h"
#include "formats/mnn/reading.h"
#include "ir/compose.h"

namespace tercel::formats::mnn {

// One operator of the file, as its lowering sees it.
class Context {
 public:
  Context(Reading& of_file, ir::Builder& builder, const Body& of_graph, const schema::Op& read_op, Operands inputs)
      : reading(of_file),
        constants(of_file.constants),
        b(builder),
        body(of_graph),
        op(read_op),
        inputs_(std::move(inputs)) {}

  Reading& reading;
  Constants& constants;
  ir::Builder& b;
  const Body& body;
  const schema::Op& op;

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return items(op.outputs()).size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index].value != ir::kNoValue; }

  // All of these throw if the input is absent.
  const Operand& operand(size_t index) const;
  Layout layout(size_t index) const { return operand(index).layout; }
  ir::ValueId input(size_t index) const { return operand(index).value; }
  ir::ValueIds inputs() const;
  ir::ValueId input_of_rank(size_t index, int rank) const;
  // A list of sizes or positions, as int64.
  ir::ValueId list_input(size_t index) const;
  // The contents of an input that decides the result's rank or the order of its axes. The operator is refused unless
  // they are known before a run; `what` names them for that.
  std::vector<int64_t> known_integers(size_t index, std::string_view what) const;

  ir::ValueId channels_last_input(size_t index) const { return in_layout(b, operand(index), Layout::NHWC); }
  // A channels-last result, in the layout of the first input.
  ir::ValueId from_channels_last(ir::ValueId y) const { return in_layout(b, {y, Layout::NHWC}, layout(0)); }

  // Null if the operator has no table of this type.
  template <class Table>
  const Table* find_parameters() const {
    const bool present = op.parameters_type() == schema::ParametersTraits<Table>::enum_value;
    return present ? static_cast<const Table*>(op.parameters()) : nullptr;
  }
  // Throws if it has none.
  template <class Table>
  const Table& parameters() const {
    return required(find_parameters<Table>(), "parameters");
  }
  template <class Table>
  const Table& parameters_or_defaults() const {
    const auto* table = find_parameters<Table>();
    return table != nullptr ? *table : empty_table<Table>();
  }

  template <class Table>
  static const Table& required(const Table* table, std::string_view what) {
    if (table == nullptr) invalid("it has no ", what);
    return *table;
  }

 private:
  Operands inputs_;
};

inline std::vector<int64_t> to_integers(const flatbuffers::Vector<int32_t>* list) {
  return {items(list).begin(), items(list).end()};
}

}  // namespace tercel::formats::mnn
