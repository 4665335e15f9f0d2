// The IR's nodes as MNN's, in the forms that its CPU backend has kernels for.
#pragma once

#include "formats/mnn/writer/draft.h"
#include "formats/writing/expansions.h"

namespace tercel::formats::mnn {

using schema::OpType;
using writing::Site;

// How a tensor holds its numbers. The packed forms are NC4HW4, and have four axes: a list of vectors is [N, C, 1, 1],
// and a signal [N, C, 1, length].
enum class Form : uint8_t {
  kPlain,  // As `held_type` says.
  kPacked,
  kInt8,         // Packed, as the int8 convolutions have it.
  kShiftedInt8,  // The same, less 128: for uint8.
  kSignedBytes,
  kBytes,
  kPackedBytes,
};

// MNN computes in float32 and int32. Integers of 8 and 16 bits are floats, which every operator takes and which
// convert to the int8 forms.
DType held_type(DType dtype);
inline bool is_held_as_float(DType dtype) { return held_type(dtype) == DType::kFloat32; }
inline Form int8_form(DType dtype) { return dtype == DType::kUInt8 ? Form::kShiftedInt8 : Form::kInt8; }
// What an int8 form takes from its numbers.
inline int32_t shift_of(Form form) { return form == Form::kShiftedInt8 ? 128 : 0; }

class NodeWriter final : public writing::GraphWriter {
 public:
  explicit NodeWriter(const writing::Program& program) : program_(program) {}

  Written write_file();

  Draft& draft() { return draft_; }
  flatbuffers::FlatBufferBuilder& file() { return draft_.file; }
  WeightStorage storage() const { return program_.options.weights; }
  bool is_from_mnn() const { return program_.source.format == "mnn"; }

  Handle add(OpType type, Handles inputs, DraftTable table = {}, Form form = Form::kPlain);
  Handles add_node(OpType type, Handles inputs, size_t results, DraftTable table = {});
  Handle binary(schema::BinaryKind kind, Handle a, Handle b);
  Handle cast(Handle x, schema::DataType type, Form form = Form::kPlain);
  Handle clamp(Handle x, double low, double high);

  Handle constant(const Tensor& contents) override;
  Handle scalar(DType dtype, double number);
  // An operand that may be stored in a narrower type. Its filters are along `axis`.
  Handle weights(const Site& site, size_t index, int axis);

  // forms.cc
  Form form_of(Handle x) const { return tensors_[x].form; }
  bool is_packed(Handle x) const;
  bool is_packed(const Site& site, size_t index) { return !site[index].constant && is_packed(operand(site, index)); }
  // A result of a node in any form. Each conversion is written once.
  Handle in_form(Handle x, Form form);
  Handle in_form(const Site& site, size_t index, Form form) { return in_form(operand(site, index), form); }
  Handle plain(const Site& site, size_t index) { return in_form(site, index, Form::kPlain); }
  // Says that `other` holds the numbers of x.
  void add_form(Handle x, Handle other) { tensors_[x].others[form_of(other)] = other; }
  // Between packed floats and an int8 form. The zero point is that of the numbers before any shift.
  Handle to_int8(Handle x, Form form, Affine affine);
  Handle from_int8(Handle x, Affine affine);
  // A tensor of an int8 form, or a copy if it has been described otherwise, with what its integers stand for.
  Handle described(Handle x, const DraftSteps& steps);
  // What `derive` gives, in the plain form.
  Handles derive_plain(const Site& site, const writing::Expansion& expansion);
  // An operand that lists sizes or positions.
  Handle list_operand(const Site& site, size_t index);

 private:
  struct TensorInfo {
    Form form = Form::kPlain;
    int rank = 0;  // In the IR. Only inputs, constants and the results of nodes have it.
    std::map<Form, Handle> others;
  };
  // A graph that is being written.
  struct Scope {
    DraftGraph graph;
    std::multimap<size_t, size_t> constants;  // The positions of their nodes, by the hash of their bytes.
  };

  Handles write_node(Site& site) override;
  Handles write_by_family(Site& site);
  Handle stored_constant(const Tensor& contents);
  Handle convert(Handle x, Form form);
  Handle pack(Handle x, int rank, Form form);
  Handle unpack(Handle x, int rank, Form form);

  Handle add_input(const ir::Dims& dims, schema::DataType type);
  Handle add_subgraph_input(const ir::TensorType& type);
  Handle add_main_input(size_t index);
  void add_main_output(size_t index, Handle x);
  void note_port_type(DType dtype);

  // control.cc
  Handles write_if(const Site& site);
  Handles write_loop(const Site& site);
  // `fill` writes its nodes. Gives its name.
  std::string add_subgraph(const std::function<void(DraftGraph& graph)>& fill);

  const writing::Program& program_;
  Draft draft_;
  Scope scope_;
  std::vector<TensorInfo> tensors_;
};

// Each gives no handles for a node that is not of its family.
Handles write_convolution(NodeWriter& w, Site& site);
Handles write_elementwise(NodeWriter& w, Site& site);
Handles write_layer(NodeWriter& w, Site& site);
Handles write_legacy_uint8(NodeWriter& w, Site& site);
Handles write_movement(NodeWriter& w, Site& site);
Handles write_search(NodeWriter& w, Site& site);

// A window on one or two axes as one on two, whose padding is explicit or Padding::kSameUpper.
struct Plane {
  ir::Window window;
  Shape taps;

  Plane(const ir::Window& given, const Shape& given_taps);
  bool is_same() const { return window.padding != ir::Padding::kExplicit; }
  // Top, left, bottom, right.
  Shape pads() const;
};

// Nothing if a Pad has to do the padding.
std::optional<Plane> plane_of(const Site& site, const ir::Window& given);

}  // namespace tercel::formats::mnn
