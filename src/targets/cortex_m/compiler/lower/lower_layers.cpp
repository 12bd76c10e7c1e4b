// Lowers convolutions, matrix products and recurrent layers.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "core/base/geometry/strides.h"
#include "core/ops/lowered/products.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "targets/cortex_m/kernels/tensor/map.h"

namespace skerry::cortex_m {
namespace {

using In = ops::IntegerConv::Input;

ImageGeometry rows_of(Index rows, Index columns, Index filters) {
  return {{.size = rows, .out = rows}, {}, columns, filters};
}

BufferRef scaling_of(Lowering& l, const LayerWeights& weights) {
  Floats pairs;
  for (std::size_t f = 0; f < weights.factors.size(); ++f) {
    pairs.push_back(static_cast<float>(weights.factors[f]));
    pairs.push_back(static_cast<float>(weights.biases[f]));
  }
  return l.schedule.add_constant("scaling", Tensor::of({std::ssize(pairs)}, pairs));
}

struct FloatLayer {
  ImageGeometry image;
  Index groups;
  BufferRef scaling;
  StoredResult result;

  void add(Lowering& l, const BufferView& x, const BufferView& weights, const BufferView& y) const {
    Step& step = l.add_step("float_conv", y.operand("out"),
                            {x.operand("in", Access::window), weights.operand("weights"), scaling});
    const Index depth = image.taps() * image.channels / groups;
    step.image = image;
    step.image->in_size = x.quant.element_bytes();
    step.image->out_size = y.quant.element_bytes();
    step.scratch_bytes = 4 * depth;
    step.macs = image.out_pixels() * image.filters * depth;
    step.arguments = {argument("from", x.quant), result.argument(),
                      argument("weight_type", {static_cast<Index>(weights.quant.dtype)}),
                      argument("groups", {groups})};
    step.measure();
  }
};

/// Lowers one `ops::Conv` or `ops::IntegerConv`. A product with a matrix is a convolution with no
/// axes.
class ConvLowering {
 public:
  ConvLowering(Lowering& l, const Node& node, const ops::ConvGeometry& geometry)
      : l_(l), node_(node), filter_(geometry.filter), weights_(weights_of(l, node, filter_)) {
    const Shape shape = l.shape(node.input(0));
    const Index filters = filter_.groups * filter_.out_channels;
    const bool is_matrix = filter_.kernel.empty();
    images_ = is_matrix ? 1 : shape[0];
    image_ = is_matrix ? rows_of(element_count(shape) / shape.back(), shape.back(), filters)
                       : image_of(geometry.window, shape, filter_.kernel);
    image_.out_step = image_.filters = filters;
    x_ =
        is_matrix && weights_ && reorder_columns() ? l.view(node.input(0)) : l.dense(node.input(0));
  }

  void lower_integers(const std::optional<ByteRange>& range) {
    const auto zero = l_.scalar(node_.input(In::zero_point));
    require(zero && !is_computed(In::scale) && !is_computed(In::bias),
            "its scales are computed as it runs; compile the float model with samples");
    require(l_.dtype(node_.output()) != DType::i32, "the target does not keep sums as int32");
    const std::vector<double> units = row(In::bias, 0);
    std::vector<double> biases = row(In::shift, 0);
    weights_->factors = row(In::scale, 1);
    for (Index f = 0; f < image_.filters; ++f) biases[f] += units[f] * weights_->factors[f];
    x_.quant.zero_points = {static_cast<Index>(*zero) - 128};
    if (!range) return with_float_output(biases, In::shift);

    weights_->biases = biases;
    if (!use_int8_kernels(*range)) use_float_kernel(result_in(*range, node_.output()), biases);
  }

  void lower_floats() { with_float_output(row(ops::Conv::bias, 0), ops::Conv::bias); }

 private:
  bool is_computed(int input) const {
    return node_.input(input) != no_value && l_.constant(node_.input(input)) == nullptr;
  }

  /// A constant input that has one number for each filter. If it is absent or computed, each filter
  /// gets `fallback`.
  std::vector<double> row(int input, double fallback) const {
    const Tensor* values = l_.constant(node_.input(input));
    return values != nullptr ? to_doubles(*values) : std::vector<double>(image_.filters, fallback);
  }

  /// Lowers the layer with a float result. A bias that is computed at run time is added by a second
  /// step.
  void with_float_output(std::vector<double> biases, int bias_input) {
    const ValueId y = node_.output();
    if (!is_computed(bias_input)) return use_float_kernel(l_.result_of(y, biases), biases);
    use_float_kernel({y}, biases);
    const std::vector<BufferView> terms = {l_.view(y), l_.shaped(node_.input(bias_input))};
    const StoredResult result = l_.result_of(y);
    l_.map(SK_ADD, terms, l_.place(result), result);
  }

  /// After a Flatten of channels-last images, the columns of each row lie in a permuted order. This
  /// permutes the weights to match, which saves copying the input. Returns false if the input is
  /// not like that.
  bool reorder_columns() {
    const BufferView x = l_.view(node_.input(0));
    if (x.is_dense() || !x.memory_order()) return false;
    Ints places;
    for_each_element(x, [&](Index place) { places.push_back(place); });
    const Index columns = image_.channels;
    for (Index i = 0; i < std::ssize(places); ++i) {
      if (places[i] != i - i % columns + places[i % columns] || places[i % columns] >= columns)
        return false;
    }
    for (std::vector<double>& filter : weights_->filters) {
      const std::vector<double> old = filter;
      for (Index i = 0; i < columns; ++i) filter[places[i]] = old[i];
    }
    return true;
  }

  /// Copies weights that are computed at run time into floats, ordered by filter, tap and channel.
  BufferView computed_weights() {
    BufferView w = l_.shaped(node_.input(1));
    const Index first = filter_.channels_first ? 0 : 1;
    for (Shape* list : {&w.shape, &w.strides})
      std::rotate(list->begin() + first, list->begin() + first + 1, list->end());
    return l_.recoded(w, {});
  }

  void use_float_kernel(const StoredResult& result, const std::vector<double>& biases) {
    const BufferView w = weights_ ? l_.import(weights_->stored()) : computed_weights();
    if (!weights_) weights_ = {{}, std::vector<double>(image_.filters, 1)};
    weights_->biases = biases;
    const FloatLayer layer = {image_, filter_.groups, scaling_of(l_, *weights_), result};
    const BufferView y = l_.place(result);
    for (Index n = 0; n < images_; ++n)
      layer.add(l_, x_.from(n * x_.size() / images_), w, y.from(n * y.size() / images_));
  }

  /// Lowers the layer to the int8 kernels. Returns false if they cannot compute it.
  bool use_int8_kernels(ByteRange range) {
    const bool is_depthwise = filter_.groups > 1 && filter_.in_channels == 1;
    const Index parts = is_depthwise ? 1 : filter_.groups;
    const Index each = image_.filters / parts;
    std::vector<std::shared_ptr<const Int8Filters>> groups;
    for (Index g = 0; g < parts; ++g) {
      std::optional<Int8Filters> filters = weights_->fixed_point(g * each, (g + 1) * each);
      if (!filters) return false;
      filters->in_zero = x_.quant.zero_point();
      filters->out_zero = range.zero - 128;
      groups.push_back(std::make_shared<Int8Filters>(std::move(*filters)));
    }
    if (is_depthwise && filter_.out_channels > 1) {
      x_ = l_.recoded({x_.buffer, x_.offset, x_.quant, {x_.size(), filter_.out_channels}, {1, 0}},
                      x_.quant);
      image_.in_step = image_.channels = image_.filters;
    }
    const BufferView x = l_.in_arena({x_.buffer, x_.offset, x_.quant, {x_.size()}});
    const BufferView y = l_.place({node_.output()});
    ImageGeometry image = image_;
    image.channels /= parts;
    image.filters = each;
    const bool is_row = image.taps() * image.y.size * image.x.size == 1 && !image.is_padded();
    for (Index i = 0; i < images_ * parts; ++i) {
      const Index n = i / parts;
      const Index g = i % parts;
      Step& step = l_.add_step(
          is_depthwise ? "depthwise"
          : is_row     ? "dense"
                       : "conv",
          y.from(n * y.size() / images_ + g * each).operand("out"),
          {x.from(n * x.size() / images_ + g * image.channels).operand("in", Access::window)});
      step.image = image;
      step.filters = groups[g];
      step.measure();
    }
    if (range.low > 0 || range.high < 255) clamp(y, range);
    return true;
  }

  /// The int8 kernels only saturate, so a narrower clamp needs a lookup table after them.
  void clamp(const BufferView& y, ByteRange range) {
    std::vector<std::int8_t> table(256);
    for (int i = 0; i < 256; ++i)
      table[i] = static_cast<std::int8_t>(std::clamp(i ^ 128, range.low, range.high) - 128);
    look_up(l_, table, y, l_.place({node_.output()}));
  }

  Lowering& l_;
  const Node& node_;
  ops::Filter filter_;
  std::optional<LayerWeights> weights_;
  Index images_ = 1;
  ImageGeometry image_;
  BufferView x_;
};

/// Lowers a MatMul of two stacks of matrices that are both computed at run time.
void lower_product(Lowering& l, const Node& node) {
  constexpr Index most_matrices = 4096;
  const BufferView a = l.dense(node.input(0));
  BufferView b = l.shaped(node.input(1));
  for (Shape* list : {&b.shape, &b.strides}) std::swap(list->back(), list->end()[-2]);
  b = l.recoded(b, {});
  const Index filters = b.shape.end()[-2];
  const LayerWeights plain = {{}, std::vector<double>(filters, 1), std::vector<double>(filters)};
  const FloatLayer layer = {rows_of(a.shape.end()[-2], a.shape.back(), filters), 1,
                            scaling_of(l, plain), l.result_of(node.output())};
  const BufferView y = l.place(layer.result);
  const Shape stack(y.shape.begin(), y.shape.end() - 2);
  require(element_count(stack) <= most_matrices, "it multiplies over {} matrices", most_matrices);
  Shape index(stack.size());
  const auto matrix = [&](const BufferView& x) {
    const Shape steps = broadcast_strides({x.shape.begin(), x.shape.end() - 2}, stack);
    const BufferView one = {x.buffer, x.offset, x.quant, {x.shape.end()[-2], x.shape.back()}};
    return one.from(one.size() *
                    std::inner_product(index.begin(), index.end(), steps.begin(), Index{}));
  };
  do {
    layer.add(l, matrix(a), matrix(b), matrix(y));
  } while (skerry::advance(index, stack));
}

void lower_recurrence(Lowering& l, const Node& node) {
  const BufferView x = l.dense(node.input(0));
  const Shape r = l.shape(node.input(2));
  const auto [directions, rows, hidden] = std::tie(r[0], r[1], r[2]);
  const Shape state = {directions, x.shape[1], hidden};
  const auto floats = [&](const char* name, int i, const Shape& shape) {
    const ValueId id = node.input(i);
    return (id == no_value ? l.import(Tensor::zeros(DType::f32, shape)) : l.recoded(l.view(id), {}))
        .operand(name);
  };
  const std::vector<BufferRef> in = {x.operand("in"),
                                     floats("input_weights", 1, {}),
                                     floats("state_weights", 2, {}),
                                     floats("bias", 3, {directions, 2 * rows}),
                                     floats("first_hidden", 5, state),
                                     floats("first_cell", node.op == Op::LSTM ? 6 : 5, state)};
  const bool keeps_all = l.is_read(node.output(0));
  const Index last_states = node.op == Op::LSTM ? 2 : 1;
  const Index size = element_count(state);
  const BufferView y = l.fresh({}, {last_states + (keeps_all ? x.shape[0] : 0), size});
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const BufferView part = {y.buffer, 0, {}, l.shape(node.output(i))};
    l.define(node.output(i), part.from((i == 0 ? last_states : static_cast<Index>(i) - 1) * size));
  }
  Step& step = l.add_step("recurrence", y.operand("out"), in);
  step.scratch_bytes = 4 * (x.shape[2] + rows);
  step.macs = x.shape[0] * x.shape[1] * directions * rows * (x.shape[2] + hidden);
  step.arguments = {
      argument("steps", {x.shape[0]}),
      argument("batch", {x.shape[1]}),
      argument("inputs", {x.shape[2]}),
      argument("hidden", {hidden}),
      argument("gates", {rows / hidden}),
      argument("directions", {directions}),
      argument("reverse", {node.attributes.text("direction", "") == "reverse" ? 1 : 0}),
      argument("linear_before_reset", {node.attributes.flag("linear_before_reset") ? 1 : 0}),
      argument("keeps_all", {keeps_all ? 1 : 0}),
      argument("from", x.quant)};
}

}  // namespace

bool lower_layer(Lowering& l, const Node& node) {
  if (const auto* integers = ops::as<ops::IntegerConv>(node)) {
    ConvLowering(l, node, integers->geometry).lower_integers(integers->range);
  } else if (const auto* conv = ops::as<ops::Conv>(node)) {
    ConvLowering(l, node, conv->geometry).lower_floats();
  } else if (ops::as<ops::BatchedMatMul>(node)) {
    lower_product(l, node);
  } else if (node.op == Op::LSTM || node.op == Op::GRU || node.op == Op::RNN) {
    lower_recurrence(l, node);
  } else {
    return false;
  }
  return true;
}

}  // namespace skerry::cortex_m
