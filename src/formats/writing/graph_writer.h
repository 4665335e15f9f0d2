// What the writers of all formats share: going through a graph, and spelling out what a format lacks.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "formats/common/term.h"
#include "formats/writing/ops.h"

namespace tercel::formats::writing {

// A tensor of the file that is being written.
using Handle = int32_t;
using Handles = std::vector<Handle>;
inline constexpr Handle kNoHandle = -1;

// A node that is being written.
class Site {
 public:
  Site(const ir::Graph& graph, const ir::Uses& uses, const ir::Node& written, const Handles& handles)
      : node(written), graph_(graph), uses_(uses), handles_(handles) {}

  const ir::Node& node;

  // The operator inside any wrappers, if it is a T.
  template <ir::Operator T>
  const T* as() const {
    return core_of(node.op).as<T>();
  }
  const Scaled* scaled() const { return scaled_in(node.op); }
  bool has_channels_first() const { return node.op.is<ChannelsFirst>(); }

  size_t size() const { return node.inputs.size(); }
  bool has(size_t index) const { return node.input(index) != ir::kNoValue; }
  const ir::Value& operator[](size_t index) const { return graph_[node.inputs[index]]; }
  const ir::Value& result(size_t index = 0) const { return graph_[node.outputs[index]]; }
  bool is_used(size_t result) const { return uses_.count(node.outputs[result]) > 0; }
  // Null unless the operand is a constant.
  Tensor contents(size_t index) const {
    return has(index) && (*this)[index].constant ? (*this)[index].constant->load() : Tensor();
  }
  // The spatial part of an operand's dimensions.
  ir::Dims spatial_dims(size_t index) const;
  const ir::Dim& channels(size_t index) const {
    return has_channels_first() ? (*this)[index].dims()[1] : (*this)[index].dims().back();
  }

  // The clamp that alone reads the result, or null.
  const ir::Unary* next_clamp() const;
  // Says that the handle of the result is that of the clamp's.
  void absorb_clamp() { absorbed_ = uses_.only_reader(node.output()); }

 private:
  friend class GraphWriter;

  const ir::Graph& graph_;
  const ir::Uses& uses_;
  const Handles& handles_;
  const ir::Node* absorbed_ = nullptr;
};

// The values that an expansion gives.
struct Results {
  ir::ValueIds ids;

  Results(ir::ValueIds values) : ids(std::move(values)) {}  // NOLINT(google-explicit-constructor)
  Results(ir::ValueId value) : ids{value} {}                // NOLINT(google-explicit-constructor)
  Results(Term value) : ids{value} {}                       // NOLINT(google-explicit-constructor)
};

// Builds something from the operands of a node, which has no outputs. Constants are constants still, and are folded.
using Expansion = std::function<Results(ir::Builder& b, const ir::Node& node)>;

class GraphWriter {
 public:
  GraphWriter() = default;
  GraphWriter(const GraphWriter&) = delete;
  GraphWriter& operator=(const GraphWriter&) = delete;
  virtual ~GraphWriter() = default;

  // Writes the graph's nodes, and gives the handles of its outputs. An input that nothing reads may be kNoHandle.
  Handles write(const ir::Graph& graph, const Handles& inputs);

  // A constant gets a new handle each time, and an absent operand has none.
  Handle operand(const Site& site, size_t index);
  Handles operands(const Site& site);
  virtual Handle constant(const Tensor& contents) = 0;

  // Writes what `expansion` builds in the node's place, together with a clamp that follows.
  Handles expand(Site& site, const Expansion& expansion);
  // Writes what it builds as a part of the node: an operand in another form, say.
  Handles derive(const Site& site, const Expansion& expansion);

  // Tells the user of something that the format holds in another way. Each sentence counts once.
  void note(const std::string& sentence) { notes_.insert(sentence); }
  std::vector<std::string> notes() const { return {notes_.begin(), notes_.end()}; }
  // Lists the operators that couldn't be written, if there were any.
  void throw_refusals(std::string_view format) const;

  // A port's name is certain to be kept, and any other if it is free. The first name for a handle wins.
  void name_port(Handle handle, const std::string& name);
  void suggest_name(Handle handle, const std::string& name);
  bool is_port(Handle handle) const { return ports_.contains(handle); }
  // A different name for each of the first `count` handles.
  std::vector<std::string> unique_names(size_t count) const;

 protected:
  // Gives a handle for each result. Throws an Error of kind kUnsupported, with the reason, if it can't be written.
  virtual Handles write_node(Site& site) = 0;

 private:
  Handles write_or_refuse(Site& site);

  std::set<std::string> notes_;
  std::map<std::string, int> refusals_;
  std::map<Handle, std::string> names_;
  std::set<Handle> ports_;
  int expansions_ = 0;  // That are under way.
};

}  // namespace tercel::formats::writing
