// Elementwise groups: a block of the result goes through all the operators while it is in the first-level cache.
#include <algorithm>
#include <map>
#include <numeric>

#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/broadcast.h"
#include "runtime/steps/elementwise.h"
#include "runtime/steps/epilogue.h"

namespace tercel::runtime {
namespace {

// Half a first-level cache. With less, the calls cost more than is gained.
constexpr int64_t kBlock = 4096;
constexpr int64_t kBlockBytes = kBlock * sizeof(float);

// One call of a kernel: a binary operator with the clamp that follows it, or else a unary function.
struct Operation {
  ir::ValueIds operands;
  ir::ValueId result;
  std::optional<BroadcastKernel> binary;
  Activation unary;
  double nanoseconds = 0;  // For each element, beyond moving it.
};

std::optional<Operation> unary_operation(const ir::Node& node, const ir::Unary& op) {
  const std::optional<Activation> function = Activation::as_function(op);
  if (!function) return std::nullopt;
  const bool is_slow = op.kind >= UnaryKind::kReciprocal && op.kind <= UnaryKind::kElu;
  return Operation{
      .operands = node.inputs, .result = node.output(), .unary = *function, .nanoseconds = is_slow ? 0.2 : 0};
}

std::optional<Operation> power_operation(const Binding& binding, const ir::Node& node) {
  const std::optional<double> exponent = binding[node.inputs[1]].scalar();
  const kernels::UnaryKernel kernel = exponent ? kernels::power_kernel(*exponent) : nullptr;
  if (kernel == nullptr) return std::nullopt;
  return Operation{.operands = {node.inputs[0]}, .result = node.output(), .unary = {.function = kernel}};
}

// The operator of the second node, if it is a clamp and all that reads the first.
const ir::Unary* clamp_after_first(std::span<const ir::Node* const> nodes) {
  const auto reads_first = [&](const ir::Node* node) {
    return std::ranges::count(node->inputs, nodes[0]->output()) > 0;
  };
  if (std::ranges::count_if(nodes, reads_first) != 1 || !reads_first(nodes[1])) return nullptr;
  const auto* const op = nodes[1]->op.as<ir::Unary>();
  return op != nullptr && op->kind == UnaryKind::kClamp ? op : nullptr;
}

// For the first one or two of these nodes. Nothing if there is no kernel.
std::optional<Operation> first_operation(const Binding& binding, std::span<const ir::Node* const> nodes) {
  const ir::Node& node = *nodes[0];
  if (const auto* const op = node.op.as<ir::Unary>()) return unary_operation(node, *op);
  const BinaryKind kind = node.op.as<ir::Binary>()->kind;
  if (kind == BinaryKind::kPow) return power_operation(binding, node);
  const kernels::BlockKernel kernel = kernels::binary_kernel(kind);
  if (kernel == nullptr) return std::nullopt;
  const ir::Unary* const clamp = clamp_after_first(nodes);
  return Operation{
      .operands = node.inputs,
      .result = nodes[clamp != nullptr ? 1 : 0]->output(),
      .binary = BroadcastKernel(binding, node, kernel, clamp != nullptr ? *Activation::of(*clamp) : Activation{})};
}

class Expression {
 public:
  Expression(Binding& binding, const std::vector<Operation>& operations)
      : size_(binding.result().type.size()), block_(operations.size() > 1 ? block_for(binding.result()) : size_) {
    const std::map<ir::ValueId, int> buffers = assign_buffers(operations);
    const auto place_of = [&](ir::ValueId id) -> Place {
      if (!buffers.contains(id)) return {.slot = binding.slot_of(id)};
      if (buffers.at(id) == 0) return {.slot = binding.result_slot()};
      buffer_bytes_ = std::max(buffer_bytes_, buffers.at(id) * kBlockBytes);
      return {.offset = (buffers.at(id) - 1) * kBlockBytes};
    };
    for (const Operation& operation : operations) {
      calls_.push_back({operation.binary, operation.unary, place_of(operation.operands.front()),
                        place_of(operation.operands.back()), place_of(operation.result)});
      if (operation.binary) tile_bytes_ = std::max(tile_bytes_, operation.binary->scratch_bytes());
    }
  }

  int64_t scratch_bytes() const { return buffer_bytes_ + tile_bytes_; }

  void operator()(const Task& task) const {
    const Interval share = elements_of(task, size_);
    for (int64_t begin = share.begin; begin < share.end;) {
      const int64_t end = std::min(begin - begin % block_ + block_, share.end);
      // Where element 0 is, or would be.
      const auto at = [&](const Place& place) {
        return place.slot ? task.at(place.slot) : task.scratch + (place.offset - begin * int64_t{sizeof(float)});
      };
      for (const auto& [binary, unary, a, b, y] : calls_) {
        if (binary) {
          (*binary)({at(a), at(b)}, at(y), {begin, end}, task.scratch + buffer_bytes_);
        } else {
          unary.function(reinterpret_cast<const float*>(at(a)) + begin, reinterpret_cast<float*>(at(y)) + begin,
                         end - begin, unary.alpha, unary.beta);
        }
      }
      begin = end;
    }
  }

 private:
  // A whole value, or else one block of it in the scratch memory.
  struct Place {
    Slot slot;
    int64_t offset = 0;
  };
  struct Call {
    std::optional<BroadcastKernel> binary;
    Activation unary;
    Place a;
    Place b;
    Place y;
  };

  // Whole rows and whole vectors if it can, so that an operand that broadcasts takes one call.
  static int64_t block_for(const ir::Value& result) {
    const int64_t period = std::lcm(result.rank() > 0 ? result.type.shape().back() : 1, kernels::float_lanes());
    return period <= kBlock ? kBlock / period * period : kBlock;
  }

  // Numbers the memory of each operation's result, from the last one backwards. Number 0 is the group's result.
  // Kernels may write over an operand, so a plain chain needs no other.
  static std::map<ir::ValueId, int> assign_buffers(const std::vector<Operation>& operations) {
    std::map<ir::ValueId, int> buffers = {{operations.back().result, 0}};
    std::vector<bool> in_use(operations.size());
    for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
      in_use[buffers.at(operation->result)] = false;
      for (const ir::ValueId id : operation->operands) {
        if (buffers.contains(id) || std::ranges::count(operations, id, &Operation::result) == 0) continue;
        buffers[id] = static_cast<int>(std::find(in_use.begin(), in_use.end(), false) - in_use.begin());
        in_use[buffers[id]] = true;
      }
    }
    return buffers;
  }

  std::vector<Call> calls_;
  int64_t size_;
  int64_t block_;
  int64_t buffer_bytes_ = 0;
  int64_t tile_bytes_ = 0;
};

}  // namespace

bool bind_expression(Binding& binding) {
  if (!binding.group().is_elementwise() || binding.result().dtype() != DType::kFloat32) return false;
  std::vector<Operation> operations;
  size_t bytes = 0;
  double nanoseconds = 0;
  for (std::span rest(binding.group().nodes); !rest.empty();) {
    const std::optional<Operation> operation = first_operation(binding, rest);
    if (!operation) return false;
    rest = rest.subspan(operation->result == rest[0]->output() ? 1 : 2);
    bytes += (operation->operands.size() + 1) * sizeof(float);
    nanoseconds += operation->nanoseconds;
    operations.push_back(*operation);
  }

  const Expression expression(binding, operations);
  binding.emit({.kernel = binding.head().op.describe() + epilogue_text(binding.group()),
                .tasks = elementwise_tasks(binding, bytes, nanoseconds),
                .scratch_bytes = expression.scratch_bytes(),
                .run = expression});
  return true;
}

}  // namespace tercel::runtime
