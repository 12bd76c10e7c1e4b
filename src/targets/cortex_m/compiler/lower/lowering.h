#pragma once

// From a prepared graph to a program. A function that lowers a node throws `Error`, with the
// reason, if the target cannot run it.

#include <map>

#include "core/graph/wiring.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/operator.h"
#include "core/passes/quantized/match_layer.h"
#include "targets/cortex_m/compiler/lower/view.h"
#include "targets/target.h"

namespace skerry::cortex_m {

/// How a kernel that computes in float stores a value, with the nodes that it does on the way.
struct StoredResult {
  ValueId id = no_value;  ///< The last of them gives this value
  QuantParams stored;
  passes::Clamp clamp;

  /// As the members of `sk_result`.
  Argument argument() const;
};

class Lowering {
 public:
  Lowering(Graph& graph, const Backend& host);

  Graph& graph;
  const Backend& host;
  ops::GraphFacts facts;
  StepSchedule schedule;

  /// Steps get its name from here on. False if an earlier step did its work.
  bool start(const Node& node);

  Shape shape(ValueId id) const;
  DType dtype(ValueId id) const { return graph.values[id].type.dtype; }
  const Tensor* constant(ValueId id);
  std::optional<float> scalar(ValueId id);
  const Node* producer(ValueId id) const { return wiring_.producer(id); }

  /// The one node that reads `id`, unless that is an output too.
  const Node* sole_reader(ValueId id) const;
  bool is_read(ValueId id) const { return wiring_.uses(id) > 0; }

  /// Has the present step do the work of a later node.
  void absorb(const Node& node);

  bool has_view(ValueId id) const { return views_.contains(id); }
  void define(ValueId id, BufferView view) { views_[id] = std::move(view); }

  // These give a value, and copy it first if it is not so already.
  BufferView view(ValueId id);
  BufferView shaped(ValueId id);  ///< With its own shape
  BufferView dense(ValueId id);   ///< The same, without gaps
  BufferView in_arena(const BufferView& x);
  BufferView recoded(const BufferView& x, const QuantParams& quant);  ///< Dense too

  BufferView fresh(const QuantParams& quant, Shape shape);
  BufferView import(const Tensor& values);

  /// Absorbs the clamps and the quantization that follow `y`. If `biases` has one number for each
  /// channel, it absorbs a bias before them too, and adds it there.
  StoredResult result_of(ValueId y, std::span<double> biases = {});

  /// Fresh memory for a result, which its value is then a view of.
  BufferView place(const StoredResult& result);

  Step& add_step(std::string kernel, BufferRef out, std::vector<BufferRef> in);
  void copy(const BufferView& from, const BufferView& to);

  /// `function` is one of targets/cortex_m/kernels/tensor/map.h. The operands broadcast to `out`,
  /// which is dense.
  void map(int function, const std::vector<BufferView>& operands, const BufferView& out,
           const StoredResult& result);

 private:
  Wiring wiring_;
  std::vector<bool> absorbed_;
  std::map<ValueId, BufferView> views_;
  std::string name_;
  std::string label_;
};

/// How the device stores the result of a Quantize node that has one scale. None for other nodes.
std::optional<QuantParams> storage_after(Lowering& l, const Node& quantize);

/// Whether an `ops::Lookup` only turns signed bytes into unsigned ones, or the reverse.
bool keeps_bytes(Lowering& l, const Node& lookup);

/// For a kernel that computes steps of that range, without its zero point.
StoredResult result_in(ByteRange range, ValueId id);

/// `table` is by the bits of `x`, which is dense.
void look_up(Lowering& l, const std::vector<std::int8_t>& table, const BufferView& x,
             const BufferView& y);

/// From channels-last images of shape `x`. `kernel` has a size for each of their one or two axes.
ImageGeometry image_of(const ops::WindowAttributes& window, const Shape& x, const Ints& kernel);

// Each gives false if the node's operator is none of its own.
bool lower_layer(Lowering& l, const Node& node);
bool lower_reduction(Lowering& l, const Node& node);
bool lower_elementwise(Lowering& l, const Node& node);
bool lower_movement(Lowering& l, const Node& node);

/// The program is whole only if there are no `refusals`.
StepSchedule lower(Graph& graph, const ModelInfo& info, const Backend& host,
                   std::vector<UnsupportedNode>& refusals);

}  // namespace skerry::cortex_m
