#pragma once

// Lowers a prepared graph to a schedule of kernel calls. A function that lowers a node throws
// `Error`, with the reason, if the target cannot run it.

#include <map>

#include "core/graph/wiring.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/conv.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/operator.h"
#include "core/passes/pipeline.h"
#include "core/passes/quantized/match_layer.h"
#include "targets/cortex_m/compiler/lower/view.h"
#include "targets/target.h"

namespace skerry::cortex_m {

/// How a float kernel stores its result. The clamps and the quantization that follow a node are
/// fused into this store.
struct StoredResult {
  ValueId id = no_value;  ///< The value that the last fused node gives
  QuantParams stored;
  passes::Clamp clamp;

  /// The members of the kernels' `sk_result`.
  Argument argument() const;
};

class Lowering {
 public:
  Lowering(Graph& graph, const Backend& host);

  Graph& graph;
  const Backend& host;
  ops::GraphFacts facts;
  StepSchedule schedule;

  /// Begins a node, after which new steps are named. Returns false if an earlier step absorbed it.
  bool start(const Node& node);

  Shape shape(ValueId id) const;
  DType dtype(ValueId id) const { return graph.values[id].type.dtype; }
  const Tensor* constant(ValueId id);
  std::optional<float> scalar(ValueId id);
  const Node* producer(ValueId id) const { return wiring_.producer(id); }

  /// The only node that reads `id`. Null if there are several, or if `id` is an output too.
  const Node* sole_reader(ValueId id) const;
  bool is_read(ValueId id) const { return wiring_.uses(id) > 0; }

  /// Fuses a later node into the current step, so that it is not lowered again.
  void absorb(const Node& node);

  bool has_view(ValueId id) const { return views_.contains(id); }
  void define(ValueId id, BufferView view) { views_[id] = std::move(view); }

  // Each of these returns a view of a value, and first adds a copy if it lacks the form asked for.
  BufferView view(ValueId id);
  BufferView shaped(ValueId id);  ///< Has the value's own shape
  BufferView dense(ValueId id);   ///< Has that shape, and no gaps
  BufferView in_arena(const BufferView& x);
  BufferView recoded(const BufferView& x, const QuantParams& quant);  ///< Also dense

  BufferView fresh(const QuantParams& quant, Shape shape);
  BufferView import(const Tensor& values);

  /// Absorbs the clamps and the quantization that follow `y`. If `biases` has one number for each
  /// channel, it absorbs a bias before them too, and adds it there.
  StoredResult result_of(ValueId y, std::span<double> biases = {});

  /// Allocates a buffer for a result, and makes the result's value a view of it.
  BufferView place(const StoredResult& result);

  Step& add_step(std::string kernel, BufferRef out, std::vector<BufferRef> in);
  void copy(const BufferView& from, const BufferView& to);

  /// Adds a step of the `map` kernel, which lists the functions. The operands broadcast to `out`,
  /// which must be dense.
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

/// The stored form for a float kernel whose result is already in units of the output's scale, and
/// lacks only the zero point and the clamp of `range`.
StoredResult result_in(ByteRange range, ValueId id);

/// Adds a lookup step. `table` is indexed by the bits of `x`, read as unsigned. `x` must be dense.
void look_up(Lowering& l, const std::vector<std::int8_t>& table, const BufferView& x,
             const BufferView& y);

/// The geometry of a window over channels-last images of shape `x`, which have one or two spatial
/// axes.
ImageGeometry image_of(const ops::WindowAttributes& window, const Shape& x, const Ints& kernel);

// Each of these returns false if the node's operator is not one that it handles.
bool lower_layer(Lowering& l, const Node& node);
bool lower_reduction(Lowering& l, const Node& node);
bool lower_elementwise(Lowering& l, const Node& node);
bool lower_movement(Lowering& l, const Node& node);

/// Unsupported nodes go to `refusals`. The schedule is complete only if there are none.
StepSchedule lower(Graph& graph, const ModelInfo& info, const Backend& host,
                   std::vector<UnsupportedNode>& refusals);

/// Runs the host's passes on a graph whose inputs have fixed shapes, so that both agree on what an
/// integer layer is. It fuses less than the host: float layers keep their quantized weights, and
/// recurrent layers stay whole.
void prepare(Graph& graph, const Backend& host);

/// Whether an input has three or four axes.
bool has_image_input(const Graph& graph);

/// As `prepare`, but the caller is to supply each such input with its channels last. The nodes
/// before the first convolution may then need no Transpose.
void prepare_channels_last(Graph& graph, const Backend& host);

/// The constant weights of a layer. A result is `sum of x * weight * factor + bias`.
struct LayerWeights {
  /// Each filter is ordered by tap, then by channel. Zero points are already subtracted.
  std::vector<std::vector<double>> filters;
  std::vector<double> factors;
  std::vector<double> biases;

  /// The weights in the narrowest type that holds them exactly.
  Tensor stored() const;

  /// Converts filters `first` to `end` for the int8 kernels. Returns nothing if those could
  /// overflow.
  std::optional<Int8Filters> fixed_point(Index first, Index end) const;
};

/// Reads the constant weights of an `ops::Conv` or `ops::IntegerConv`, with biases of 0. Returns
/// nothing if they are computed at run time.
std::optional<LayerWeights> weights_of(Lowering& l, const Node& layer, const ops::Filter& filter);

}  // namespace skerry::cortex_m
