// An operator is a plain struct of attributes, with its shape rule and its reference kernel:
//
//   struct Transpose {
//     Shape permutation;
//
//     std::string describe() const;                // Its name and attributes, for listings.
//     TensorType infer(const Operands& in) const;  // Checks everything; a list of types if it has several results.
//     void evaluate(Call& call) const;             // The definition of the result.
//   };
//
// It may also have:
//
//   static constexpr uint32_t kShapeOperands;      // Bit i: the result's shape depends on operand i's contents.
//   static constexpr uint32_t kMovedOperands;      // Bit i: the result is made of operand i's elements, unchanged.
//   bool is_elementwise() const;                   // A result needs only the broadcast operands at its own position.
//   Dims track(const Operands& in) const;          // The result's elements, as far as they are known.
//   int64_t multiply_adds(const Operands& in, const TensorType& result) const;
//
// An operator whose result shapes only show as it runs is *dynamic*. It is never folded, and has this for `evaluate`:
//
//   std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
//
// `Op` holds any such struct, so a new operator is registered nowhere.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/call.h"
#include "ir/value.h"

namespace tercel::ir {

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// The results stay until the same graph is run again.
using RunGraph = std::function<const std::vector<Tensor>&(const GraphPtr& graph, std::span<const Tensor> inputs)>;

template <class T>
concept DynamicOperator = requires(const T& op, std::span<const Tensor> operands, const RunGraph& run_graph) {
  op.run(operands, run_graph);
};

template <class T>
concept Operator = requires(const T& op, const Operands& in) {
  { op.describe() } -> std::same_as<std::string>;
  op.infer(in);
}
&&(DynamicOperator<T> || requires(const T& op, Call& call) { op.evaluate(call); });

// For kShapeOperands and kMovedOperands. The last bit stands for all later operands too.
template <int... kIndices>
inline constexpr uint32_t kOperandSet = (0U | ... | (1U << kIndices));
inline constexpr uint32_t kAllOperands = ~0U;

class Op {
 public:
  template <Operator T>
  Op(T op) : held_(std::make_shared<Holder<T>>(std::move(op))) {}  // NOLINT(google-explicit-constructor)

  // The struct, if it is a T.
  template <Operator T>
  const T* as() const {
    return held_->tag == &kTag<T> ? &static_cast<const Holder<T>&>(*held_).op : nullptr;
  }
  template <Operator... T>
  bool is() const {
    return ((as<T>() != nullptr) || ...);
  }

  std::string describe() const { return held_->describe(); }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(std::span<const View> inputs, std::span<const View> outputs, Workspace& workspace) const;
  // For a dynamic one. An absent operand is a null tensor. Throws unless the results are of the `expected` types.
  std::vector<Tensor> run(std::span<const Tensor> operands, std::span<const TensorType> expected,
                          const RunGraph& run_graph) const;

  bool is_dynamic() const { return held_->dynamic; }
  bool is_shape_operand(size_t index) const { return contains(held_->shape_operands, index); }
  bool moves_operand(size_t index) const { return contains(held_->moved_operands, index); }
  bool is_elementwise() const { return held_->elementwise; }
  // Empty if the operator has no such rule.
  Dims track(const Operands& in) const { return held_->track(in); }
  // Needs static types.
  int64_t multiply_adds(const Operands& in, const TensorType& result) const { return held_->multiply_adds(in, result); }

 private:
  template <class T>
  static inline char kTag = 0;  // Only its address matters.

  static bool contains(uint32_t set, size_t index) { return (set >> std::min<size_t>(index, 31) & 1) != 0; }

  struct Interface {
    const char* tag = nullptr;
    uint32_t shape_operands = 0;
    uint32_t moved_operands = 0;
    bool elementwise = false;
    bool dynamic = false;

    virtual ~Interface() = default;
    virtual std::string describe() const = 0;
    virtual std::vector<TensorType> infer(const Operands& in) const = 0;
    virtual void evaluate(Call& call) const = 0;
    virtual std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const = 0;
    virtual Dims track(const Operands& in) const = 0;
    virtual int64_t multiply_adds(const Operands& in, const TensorType& result) const = 0;
  };

  template <class T>
  struct Holder final : Interface {
    T op;

    explicit Holder(T attributes) : op(std::move(attributes)) {
      tag = &kTag<T>;
      dynamic = DynamicOperator<T>;
      if constexpr (requires { T::kShapeOperands; }) shape_operands = T::kShapeOperands;
      if constexpr (requires { T::kMovedOperands; }) moved_operands = T::kMovedOperands;
      if constexpr (requires { op.is_elementwise(); }) elementwise = op.is_elementwise();
    }
    std::string describe() const override { return op.describe(); }
    std::vector<TensorType> infer(const Operands& in) const override { return {op.infer(in)}; }
    void evaluate(Call& call) const override {
      if constexpr (!DynamicOperator<T>) op.evaluate(call);
    }
    std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const override {
      if constexpr (DynamicOperator<T>) return op.run(operands, run_graph);
      return {};
    }
    Dims track(const Operands& in) const override {
      if constexpr (requires { op.track(in); }) return op.track(in);
      return {};
    }
    int64_t multiply_adds(const Operands& in, const TensorType& result) const override {
      if constexpr (requires { op.multiply_adds(in, result); }) return op.multiply_adds(in, result);
      return 0;
    }
  };

  std::shared_ptr<const Interface> held_;
};

// Runs the reference kernel on the operands' `known` contents, which may be of any size here.
std::vector<Tensor> evaluate(const Op& op, const Operands& in);

}  // namespace tercel::ir
