#include "targets/tda4vm/accelerator.h"

#include <algorithm>
#include <bit>

#include "core/base/convert.h"
#include "core/ops/operands.h"
#include "targets/offload/plane_window.h"

namespace skerry::tda4vm {
namespace {

using offload::PlaneWindow;

/// TI counts axes from the end.
enum Axis { batch = -4, channels, height, width };

int from_end(Index axis, const Operand& x) {
  return ops::normalize_axis(axis, x.rank()) - x.rank();
}

Index size_along(const Operand& x, int axis) { return x.rank() < -axis ? 1 : x.shape.end()[axis]; }

void require_long_axes(const Operand& x, int most) {
  const Index count = x.rank() - std::ranges::count(x.shape, 1);
  require(count <= most, "its input has {} axes longer than 1, and the most is {}", count, most);
}

/// The axes that input `i` lists, or else the first `count` axes, counted from the end.
Ints axes_of(const Layer& layer, int i, Index count) {
  Ints axes = layer.in(i) ? to_ints(layer.in(i).data) : Ints();
  for (Index axis = 0; !layer.in(i) && axis < count; ++axis) axes.push_back(axis);
  for (Index& axis : axes) axis = from_end(axis, layer.in(0));
  return axes;
}

PlaneWindow filter_window(const Layer& layer) {
  require(layer.in(1).is_constant(), "its weights are not constant");
  layer.require_constants("bias is");
  require(layer.in(0).rank() == 4, "it is not over two axes");
  return window_of(layer);
}

void conv(const Layer& layer) {
  const PlaneWindow w = filter_window(layer);
  const auto [rows, columns] = w.kernel();
  const Index stride = w.y.stride;
  require(stride == w.x.stride, "its strides are {} and {}, and must be equal", stride, w.x.stride);
  require(stride != 2 || std::max(rows, columns) <= 7,
          "its kernel is {}x{}, and at stride 2 the largest is 7x7", rows, columns);
  require(stride != 4 || (rows == 11 && columns == 11),
          "its kernel is {}x{}, and stride 4 needs 11x11", rows, columns);
  if (layer.in(0).shape[1] > 1 && layer.in(1).shape[1] == 1) {
    require(rows == columns && (rows == 3 || rows == 5 || rows == 7) && stride <= 2,
            "it is depthwise and {}x{} at stride {}, and must be 3x3, 5x5 or 7x7 at stride 1 or 2",
            rows, columns, stride);
  }
  require(w.x.size >= std::max(w.x.pad_begin, w.x.pad_end),
          "its input is narrower than its padding");
}

void conv_transpose(const Layer& layer) {
  const PlaneWindow w = filter_window(layer);
  using Pair = PlaneWindow::Pair;
  require((w.kernel() == Pair{2, 2} || w.kernel() == Pair{4, 4}) && w.stride() == Pair{2, 2} &&
              !w.is_dilated(),
          "it is not 2x2 or 4x4, at stride 2 and without dilation");
  require(layer.attributes.integer("group", 1) == 1, "it has several groups");
}

void pool(const Layer& layer) {
  require(layer.outputs.size() == 1 || !layer.outputs[1], "it gives indices too");
  const PlaneWindow w = window_of(layer);
  require(!w.is_dilated(), "it is dilated");
  if (layer.op != Op::MaxPool && w.kernel() == w.input() && w.output() == PlaneWindow::Pair{1, 1}) {
    const Index plane = w.y.size * w.x.size;
    require(plane <= 1024, "it averages {} pixels, and the most is 1024", plane);
    return;
  }
  require(std::ranges::max(w.kernel()) <= 3 && std::ranges::max(w.stride()) <= 2,
          "it is {}x{} at stride {}, and TI validates pools only up to 3x3 and stride 2",
          w.y.kernel, w.x.kernel, std::ranges::max(w.stride()));
}

void inner_product(const Layer& layer) {
  const Attributes& a = layer.attributes;
  require_long_axes(layer.in(0), 4);
  require(layer.in(1).rank() >= 2, "its second input is not a matrix");
  require(!a.flag("transA"), "its first input is transposed");
  require(a.real("alpha", 1) == 1 && a.real("beta", 1) == 1, "its alpha or beta is not 1");
  const Operand& bias = layer.in(2);
  require(!bias || bias.is_constant(), "its bias is not constant");
  require(!bias || layer.op == Op::MatMul ||
              (bias.size() == layer.out().shape.back() && bias.size() == size_along(bias, width)),
          "its bias is not one number for each column");
}

void elementwise(const Layer& layer) {
  require(layer.inputs.size() == 2, "it has {} inputs, and must have two", layer.inputs.size());
  for (const Operand& x : layer.inputs) {
    require(x.is_constant() || size_along(x, batch) == size_along(layer.out(), batch),
            "it broadcasts along the batch");
  }
}

void subtract(const Layer& layer) {
  const Operand& c = layer.in(layer.in(0).is_constant() ? 0 : 1);
  require(c.is_constant(), "neither of its inputs is constant");
  require(c.size() == size_along(c, channels) || c.size() == size_along(c, width),
          "its constant is not a number, or a vector along the channels or the width");
}

void concat(const Layer& layer) {
  require(from_end(layer.attributes.integer("axis"), layer.out()) >= channels,
          "it joins along an axis before the last three");
}

void slice(const Layer& layer) {
  layer.require_constants("bounds are");
  const Operand& x = layer.in(0);
  require(x.rank() <= 4, "its input has {} axes, and the most is 4", x.rank());
  require(size_along(x, batch) == 1, "its batch is not 1");
  for (const Index step : layer.in(4) ? to_ints(layer.in(4).data) : Ints())
    require(step == 1, "its step is {}, and must be 1", step);
}

void resize(const Layer& layer) {
  layer.require_constants("sizes or scales are");
  const Attributes& a = layer.attributes;
  const Operand& x = layer.in(0);
  require(x.rank() == 4, "its input does not have 4 axes");
  const Index factor = resize_factor(layer);
  const auto is_whole = [&](double scale) {
    return scale == 1 || scale == static_cast<double>(factor);
  };
  require(std::has_single_bit(static_cast<std::uint64_t>(factor)) &&
              layer.out().shape ==
                  Shape{x.shape[0], x.shape[1], x.shape[2] * factor, x.shape[3] * factor} &&
              (!layer.in(2) || std::ranges::all_of(layer.in(2).reals(), is_whole)),
          "it does not enlarge height and width by the same power of two");
  require(!a.flag("antialias") && !a.flag("exclude_outside") &&
              a.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "it sets antialias, exclude_outside or keep_aspect_ratio_policy");
  const std::string mode = a.text("mode", "nearest");
  const std::string coordinates = a.text("coordinate_transformation_mode", "half_pixel");
  const bool is_centered = coordinates == "half_pixel" || coordinates == "pytorch_half_pixel";
  require(mode != "cubic", "it is cubic");
  require(is_centered || (coordinates == "asymmetric" && mode == "nearest"),
          "it is {} with {} coordinates", mode, coordinates);
  const std::string_view rounding = is_centered ? "round_prefer_ceil" : "floor";
  require(mode != "nearest" || a.text("nearest_mode", "round_prefer_floor") == rounding,
          "with {} coordinates its nearest_mode must be {}", coordinates, rounding);
}

void pad(const Layer& layer) {
  layer.require_constants("padding is");
  require(layer.attributes.text("mode", "constant") == "constant",
          "it does not pad with a constant");
  const Ints pads = to_ints(layer.in(1).data);
  const Ints axes = axes_of(layer, 3, layer.in(0).rank());
  for (std::size_t i = 0; i < pads.size(); ++i)
    require(pads[i] == 0 || axes[i % axes.size()] >= height, "it pads more than height and width");
}

void gather(const Layer& layer) {
  const Operand& x = layer.in(0);
  require(!x.is_constant(), "its table is constant");
  require(layer.in(1).is_constant(), "its indices are computed, which Skerry does not emulate");
  require(layer.in(1).rank() == 1 && x.rank() > 1, "it does not pick a list of rows from a tensor");
  require(element_count(x.shape, 0,
                        ops::normalize_axis(layer.attributes.integer("axis", 0), x.rank())) == 1,
          "an axis before the one that it picks along is longer than 1");
}

void reshape(const Layer& layer) {
  layer.require_constants("shape is");
  require(!layer.attributes.flag("allowzero"), "it sets allowzero");
}

void reduce(const Layer& layer) {
  layer.require_constants("axes are");
  require(axes_of(layer, 1, 0) == Ints{height}, "it does not reduce along the height alone");
  require(layer.attributes.flag("keepdims", true), "it drops its axis");
}

void arg_max(const Layer& layer) {
  const Attributes& a = layer.attributes;
  require_long_axes(layer.in(0), 4);
  require(from_end(a.integer("axis", 0), layer.in(0)) == channels,
          "it is not over the third axis from the end");
  require(a.flag("keepdims", true), "it drops its axis");
  require(!a.flag("select_last_index"), "it picks the last of equal values");
}

void softmax(const Layer& layer) {
  require(from_end(layer.attributes.integer("axis", -1), layer.in(0)) >= height,
          "it is not over one of the last two axes");
}

void normalization(const Layer& layer) {
  layer.require_constants("parameters are");
  require(!layer.attributes.flag("training_mode"), "it is in training mode");
  require(std::ranges::count_if(layer.outputs, &Operand::operator bool) == 1,
          "it gives its statistics too");
  require(layer.op != Op::LayerNormalization ||
              from_end(layer.attributes.integer("axis", -1), layer.in(0)) == width,
          "it is over more than the last axis");
}

void clip(const Layer& layer) {
  layer.require_constants("bounds are");
  require(layer.clamp.low <= 0 && layer.clamp.high > 0,
          "its bounds are {} and {}, and must lie on both sides of 0", layer.clamp.low,
          layer.clamp.high);
}

void power(const Layer& layer) {
  require(layer.in(1).is_constant() && layer.in(1).size() == 1 &&
              layer.in(0).shape == layer.out().shape,
          "its exponent is not one constant, which Skerry's emulation needs");
}

void gelu(const Layer& layer) {
  require(layer.attributes.text("approximate", "none") == "none",
          "it is GELU by Tanh, and TI's tools know only that by Erf");
}

void identity(const Layer& layer) {
  require(layer.nodes.empty(), "TI's tools do not take it on its own");
}

void not_emulated(const Layer& /*layer*/) {
  fail("TI's tools take some forms of it, but Skerry does not emulate it");
}

}  // namespace

Index resize_factor(const Layer& layer) {
  return layer.out().shape.back() / std::max<Index>(layer.in(0).shape.back(), 1);
}

const offload::OperatorLimits& operators() {
  static const auto table = [] {
    offload::OperatorLimits all;
    const auto add = [&](offload::LimitCheck limits, std::initializer_list<Op> kinds) {
      for (const Op kind : kinds) all[kind] = limits;
    };
    add(conv, {Op::Conv});
    add(conv_transpose, {Op::ConvTranspose});
    add(pool, {Op::AveragePool, Op::GlobalAveragePool, Op::MaxPool});
    add(inner_product, {Op::Gemm, Op::MatMul});
    add(elementwise, {Op::Add, Op::Div, Op::Max, Op::Mul});
    add(subtract, {Op::Sub});
    add(concat, {Op::Concat});
    add(slice, {Op::Slice, Op::Split});
    add(resize, {Op::Resize});
    add(pad, {Op::Pad});
    add(gather, {Op::Gather});
    add(reshape, {Op::Reshape, Op::Squeeze, Op::Unsqueeze});
    add(reduce, {Op::ReduceMax, Op::ReduceMin});
    add(arg_max, {Op::ArgMax});
    add(softmax, {Op::Softmax});
    add(normalization, {Op::BatchNormalization, Op::InstanceNormalization, Op::LayerNormalization});
    add(clip, {Op::Clip});
    add(power, {Op::Pow});
    add(gelu, {Op::Gelu});
    add(identity, {Op::Identity});
    add([](const Layer& layer) { layer.require_constants("slope is"); }, {Op::PRelu});
    add(nullptr, {Op::DepthToSpace, Op::Flatten, Op::SpaceToDepth, Op::Transpose});
    add(nullptr, {Op::Abs,  Op::Acos, Op::Asin, Op::Asinh,       Op::Atan,      Op::Cos,
                  Op::Cosh, Op::Elu,  Op::Exp,  Op::HardSigmoid, Op::HardSwish, Op::LeakyRelu,
                  Op::Log,  Op::Mish, Op::Neg,  Op::Relu,        Op::Sigmoid,   Op::Sin,
                  Op::Sinh, Op::Sqrt, Op::Tan,  Op::Tanh});
    add([](const Layer&) { fail("rounding its input would change some results by a whole 1"); },
        {Op::Floor});
    add(not_emulated,
        {Op::Cast, Op::DeformConv, Op::GridSample, Op::ScatterElements, Op::ScatterND, Op::TopK});
    return all;
  }();
  return table;
}

}  // namespace skerry::tda4vm
