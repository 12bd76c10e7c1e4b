// ConvTranspose: a matrix product gives what each input pixel adds through each tap, and an
// overlap-add sums those into the output.

#include <algorithm>

#include "core/ops/common/expansions.h"
#include "core/ops/nn/convolution.h"

namespace skerry::ops {
namespace {

/// [batch, pixels..., taps * channels], from weights of [groups, inputs, taps, outputs].
Var contributions(Var x, Var weights) {
  const Shape w = to_shape(weights.dims());
  const Index groups = w[0];
  const Index taps = w[2];
  const int last = x.rank() - 1;
  if (groups == 1)
    return call(Op::MatMul, {channels_to_last(x), reshape(weights, {w[1], taps * w[3]})});
  if (w[1] == 1 && w[3] == 1) {
    const Var pixels = regroup(channels_to_last(x), last, last + 1, {1, groups});
    const Var products = pixels * transpose_matrices(reshape(weights, {groups, taps}));
    return regroup(products, last, last + 2, {taps * groups});
  }
  Ints filters(x.rank(), 1);
  filters[0] = groups * taps * w[3];
  filters[1] = w[1];
  const Var products =
      call(Op::Conv, {x, reshape(transpose(weights, {0, 2, 3, 1}), filters)}, {{"group", groups}});
  const Var by_group = regroup(channels_to_last(products), last, last + 1, {groups, taps, w[3]});
  return regroup(swap_axes(by_group, last, last + 1), last, last + 3, {filters[0]});
}

struct ConvTranspose final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, io.common_dtype(0, 2));
    io.set(0, io.common_dtype(0, 2), Dims(io.rank(1)));
  }

  Vars expand(Expansion& io) const override {
    Attributes attributes = io.attributes;
    const Shape w = io.shape(1);
    const Index groups = attributes.integer("group", 1);
    require(w.size() >= 3 && io.size(1) > 0, "the weights should have at least 3 axes, none empty");
    require(groups > 0 && w[0] % groups == 0, "{} channels do not make {} groups", w[0], groups);
    const Dim channels = io.dims(0, io.rank(1))[1];
    require(!channels.conflicts(w[0]), "the input has {} channels, but the weights take {}",
            channels, w[0]);
    const Ints kernel(w.begin() + 2, w.end());
    require(!attributes.has("kernel_shape") || attributes.ints("kernel_shape") == kernel,
            "'kernel_shape' is {}, which does not match the weights",
            attributes.ints("kernel_shape"));
    attributes.set({"kernel_shape", kernel});
    const Var weights =
        transpose_matrices(reshape(io[1], {groups, w[0] / groups, w[1], element_count(kernel)}));
    return {
        channels_from_last(emit(OverlapAdd(attributes), {contributions(io[0], weights), io[2]}))};
  }

  Vars gradient(Backward& io) const override {
    // ConvTranspose is the input gradient of a convolution, so its gradients are those of that
    // convolution with input and output swapped.
    const Shape w = io.shape(1);
    Attributes a = io.attributes;
    a.set({"kernel_shape", Ints(w.begin() + 2, w.end())});
    const OverlapAdd overlap(a);
    Window window;
    Var g = io.gradient();
    for (int axis = 0; axis < overlap.axes; ++axis) {
      const WindowAxis s = window.emplace_back(overlap.along(axis, io.dims(0)[axis + 2].value()));
      const Index reached = (s.out - 1) * s.stride + reach(s) - s.pad_begin;
      if (reached < s.size) g = slice(g, axis + 2, 0, reached);
    }
    for (const auto* name : {"auto_pad", "output_padding", "output_shape"}) a.erase(name);
    a.set({"pads", covering_pads(window)});
    Ints all_but_channels = axes_between(1, io.rank(1));
    all_but_channels[0] = 0;
    return {call(Op::Conv, {g, io[1]}, a), io.builder.add(Op::ConvGrad, {io[0], g, io[1]}, a, 2)[1],
            reduce(Op::ReduceSum, io.gradient(), all_but_channels, false)};
  }
};

}  // namespace

OverlapAdd::OverlapAdd(const Attributes& a)
    : window(a),
      output_padding(a.ints("output_padding")),
      output_shape(a.ints("output_shape")),
      axes(static_cast<int>(window.kernel.size())) {
  window.check_rank(axes);
  // Some exporters list the batch and the channels too.
  if (std::ssize(output_shape) == axes + 2)
    output_shape.erase(output_shape.begin(), output_shape.begin() + 2);
  const auto is_size = [](Index n) { return n >= 0 && n <= max_elements; };
  for (const Ints& list : {output_padding, output_shape}) {
    require((list.empty() || std::ssize(list) == axes) && std::ranges::all_of(list, is_size),
            "'output_padding' and 'output_shape' should list {} sizes, but one is {}", axes, list);
  }
}

WindowAxis OverlapAdd::along(int axis, Index pixels) const {
  const auto at = [](const Ints& list, int i, Index fallback) {
    return list.empty() ? fallback : list[i];
  };
  WindowAxis s{.kernel = window.kernel[axis],
               .stride = at(window.strides, axis, 1),
               .dilation = at(window.dilations, axis, 1),
               .out = pixels};
  using Padding = WindowAttributes::Padding;
  const Index full = s.stride * (pixels - 1) + reach(s) + at(output_padding, axis, 0);
  const bool same = window.padding == Padding::same_upper || window.padding == Padding::same_lower;
  if (same || !output_shape.empty()) {
    s.size = at(output_shape, axis, pixels * s.stride);
    const Index total = std::max<Index>(full - s.size, 0);
    s.pad_begin = window.padding == Padding::same_upper ? total / 2 : total - total / 2;
    return s;
  }
  if (window.padding == Padding::listed) {
    s.pad_begin = at(window.pads, axis, 0);
    s.pad_end = at(window.pads, axis + axes, 0);
  }
  s.size = full - s.pad_begin - s.pad_end;
  require(s.size >= 0, "the pads {} crop more than the whole output", window.pads);
  return s;
}

void OverlapAdd::infer(Inference& io) const {
  const DType dtype = io.common_dtype(0, 1);
  visit_float(dtype, [](auto) {});
  Dims y = io.dims(0, axes + 2);
  for (int axis = 0; axis < axes; ++axis) {
    Dim& size = y[axis + 1];
    size = size.known() ? along(axis, size.value()).size : Dim();
  }
  y.back() = y.back() / element_count(window.kernel);
  require(!io.has(1) || !io.dims(1, 1)[0].conflicts(y.back()), "the bias should have {} elements",
          y.back());
  io.set(0, dtype, std::move(y));
}

Table transposed_convolution_table() { return {define<ConvTranspose>("ConvTranspose", {2, 3})}; }

}  // namespace skerry::ops
