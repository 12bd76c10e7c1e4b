// The gradients of convolutions and max pools. The composites are in ONNX's layout, and their
// primitives are channels-last.

#include "backends/cpu/conv/conv_gradients.h"
#include "backends/cpu/tensor/channelwise.h"
#include "core/ops/common/gradients.h"
#include "core/ops/lowered/layer_attributes.h"

namespace skerry::ops {
namespace {

std::span<const Dim> between_ends(const Dims& dims) {
  return std::span(dims).subspan(1, dims.size() - 2);
}

/// From the output's gradient, the input and the weights, to the gradients of the input, the
/// weights and the bias. It has Conv's attributes.
struct ConvGrad final : Operator {
  Vars expand(Expansion& io) const override {
    const int rank = io.rank(2);
    require(rank >= 3, "the weights should have at least 3 axes");
    const Dims x = io.dims(1, rank);
    const Attributes& a = io.node().attributes;
    const Window window =
        WindowAttributes(a).window(std::span(x).subspan(2), std::span(io.dims(2)).subspan(2));
    const Index groups = a.integer("group", 1);
    Dims y = {x[0], io.dims(2)[0]};
    for (const WindowAxis& s : window) y.emplace_back(s.out);
    require(groups > 0 && y[1].value() % groups == 0 && !x[1].conflicts(io.dims(2)[1] * groups) &&
                !conflict(io.dims(0), y),
            "the operands are not those of one convolution");
    Ints all_but_channels = axes_between(1, rank);
    all_but_channels[0] = 0;
    return {of_input(io, window, groups), of_weights(io, window, groups),
            reduce(Op::ReduceSum, io[0], all_but_channels, false)};
  }

  static Ints listed(const Window& window, FunctionRef<Index(const WindowAxis&)> value) {
    Ints values;
    for (const WindowAxis& s : window) values.push_back(value(s));
    return values;
  }

  static Ints pads(const Window& window, FunctionRef<Index(const WindowAxis&)> before,
                   FunctionRef<Index(const WindowAxis&)> after) {
    Ints values = listed(window, before);
    for (const WindowAxis& s : window) values.push_back(after(s));
    return values;
  }

  static Var of_input(Expansion& io, const Window& window, Index groups) {
    Attributes a = {{"group", groups},
                    {"dilations", listed(window, [](const WindowAxis& s) { return s.dilation; })}};
    // Without strides it is a convolution too, which Winograd may serve. That multiplies padding.
    const auto mirrors = [](const WindowAxis& s) {
      return s.stride == 1 && s.pad_begin < reach(s) && s.pad_end < reach(s);
    };
    Shape w = io.shape(2);
    if (std::ranges::all_of(window, mirrors) &&
        (w[1] == 1 ||
         2 * volume(window, &WindowAxis::size) <= 3 * volume(window, &WindowAxis::out))) {
      const Var grouped = reshape(io[2], {groups, w[0] / groups, w[1], -1});
      Var flipped = transpose(grouped, {0, 2, 1, 3});
      if (volume(window, &WindowAxis::kernel) > 1)
        flipped = slice(flipped, 3, -1, -max_elements, -1);
      w[1] = std::exchange(w[0], w[1] * groups) / groups;
      a.set({"pads", pads(
                         window, [](const WindowAxis& s) { return reach(s) - 1 - s.pad_begin; },
                         [](const WindowAxis& s) { return reach(s) - 1 - s.pad_end; })});
      return call(Op::Conv, {io[0], reshape(flipped, w)}, a);
    }
    // How far the windows fall short of the input's end.
    const auto unread = [](const WindowAxis& s) {
      return s.pad_begin + s.size - (s.out - 1) * s.stride - reach(s);
    };
    a.set({"strides", listed(window, [](const WindowAxis& s) { return s.stride; })});
    a.set({"output_padding",
           listed(window, [&](const WindowAxis& s) { return std::max<Index>(unread(s), 0); })});
    a.set({"pads", pads(
                       window, [](const WindowAxis& s) { return s.pad_begin; },
                       [&](const WindowAxis& s) { return std::max<Index>(-unread(s), 0); })});
    return call(Op::ConvTranspose, {io[0], io[2]}, a);
  }

  static Var of_weights(Expansion& io, const Window& window, Index groups) {
    const Shape w = io.shape(2);
    if (io.dtype(0) == DType::f32 && window.size() <= 2) {
      Attributes a = io.node().attributes;
      Filter{{}, groups, w[0] / groups, w[1], {w.begin() + 2, w.end()}}.write(a);
      a.set({"label", "ConvGrad"});
      return channels_from_last(
          call(Op::skerry_FilterGradient, {channels_to_last(io[1]), channels_to_last(io[0])}, a));
    }
    // With batch and channels swapped, it is a convolution of the input with the gradient.
    Ints swap = axes_between(0, io.rank(2));
    std::swap(swap[0], swap[1]);
    Ints swap_groups = axes_between(0, io.rank(2) + 1);
    std::swap(swap_groups[0], swap_groups[2]);
    Shape images = listed(window, [](const WindowAxis& s) { return s.size; });
    images.insert(images.begin(), {w[1], -1});
    const Var x = reshape(transpose(regroup(io[1], 1, 2, {groups, w[1]}), swap_groups), images);
    Var y = call(Op::Conv, {x, transpose(io[0], swap)},
                 {{"group", groups},
                  {"strides", listed(window, [](const WindowAxis& s) { return s.dilation; })},
                  {"dilations", listed(window, [](const WindowAxis& s) { return s.stride; })},
                  {"pads", pads(
                               window, [](const WindowAxis& s) { return s.pad_begin; },
                               [](const WindowAxis& s) { return s.pad_end; })}});
    for (int axis = 2; axis < io.rank(2); ++axis) y = slice(y, axis, 0, w[axis]);
    return transpose(y, swap);
  }
};

/// The gradient of the weights, from the input and the output's gradient; or with "of_input" the
/// reverse. A third input makes that gradient a max pool's, and has the pixels that the pool took.
/// The input's gradient always has it, and a fourth that holds the input's shape.
struct FilterGradient final : Operator {
  ConvLayer layer;
  bool of_input;

  explicit FilterGradient(const Attributes& a) : layer(a), of_input(a.flag("of_input")) {}

  Dims input_dims(const Operands& io) const { return of_input ? io.elements(3) : io.dims(0); }

  void infer(Inference& io) const override {
    const Filter& filter = layer.filter;
    const Dims y = layer.output(input_dims(io));
    require(!io.dims(1)[0].conflicts(y[0]) && (io.has(2) || !conflict(io.dims(1), y)),
            "the gradient should have the shape {}", y);
    Dims w = to_dims(filter.kernel);
    w.insert(w.begin(), filter.groups * filter.out_channels);
    w.emplace_back(filter.in_channels);
    io.set(0, DType::f32, of_input ? input_dims(io) : w);
  }

  Kernel prepare(Binding& io) const override {
    if (io.size(0) == 0 || io.size(1) == 0) {
      return [count = io.out_size()](const Frame& f) { std::fill_n(f.out<float>(), count, 0.0F); };
    }
    const ConvShape shape = layer.shape(input_dims(io));
    const Index pixels = product(between_ends(io.dims(1))).value();
    const auto make_pooled =
        of_input ? cpu::make_pooled_input_gradient : cpu::make_pooled_filter_gradient;
    const auto gradient = io.has(2) ? make_pooled(io.kernels(), shape, pixels, io.threads())
                                    : make_filter_gradient(io.kernels(), shape, io.threads());
    io.scratch(gradient->scratch_bytes());
    io.describe(io.has(2) ? "sparse" : "filter gradient", shape.macs());
    return [gradient](const Frame& f) {
      gradient->run(f.pool, {f.in<float>(0), f.in<float>(1), f.in<std::int32_t>(2), f.out<float>(),
                             f.scratch()});
    };
  }
};

/// From the output's gradient and the input. It has MaxPool's attributes.
struct MaxPoolGradient final : Operator {
  Vars expand(Expansion& io) const override {
    Attributes a = io.node().attributes;
    a.erase("storage_order");
    if (io.dtype(1) != DType::f32 || io.rank(1) > 4)
      return {scattered(io[0], io.builder.add(Op::MaxPool, {io[1]}, a, 2)[1], io[1])};
    const Var x = channels_to_last(io[1]);
    return {channels_from_last(
        call(Op::skerry_Unpool,
             {channels_to_last(io[0]), call(Op::skerry_Maxima, {x}, a), shape_of(x)}))};
  }
};

/// For each element of a max pool's output, the pixel of its image that it takes.
struct Maxima final : Operator {
  WindowAttributes window;

  explicit Maxima(const Attributes& a) : window(a) {}

  void infer(Inference& io) const override {
    Dims y = io.dims(0);
    std::ranges::copy(window.output(between_ends(y), to_dims(window.kernel)), y.begin() + 1);
    io.set(0, DType::i32, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    io.describe("pool");
    const Dims& x = io.dims(0);
    require(io.size(0) > 0 && io.size(0) / x[0].value() < Index{1} << 30,
            "an image is empty, or too large to train on");
    return [&kernels = io.kernels(), batch = x[0].value(), channels = x.back().value(),
            slides = as_two_axes(window.window(between_ends(x), to_dims(window.kernel)))](
               const Frame& f) {
      find_maxima(kernels, f.pool, batch, channels, slides, f.in<float>(0), f.out<std::int32_t>());
    };
  }
};

/// Adds each element of input 0 to the pixel that input 1 names, in zeros of the shape in input 2.
struct Unpool final : Operator {
  void infer(Inference& io) const override {
    require(!conflict(io.dims(0), io.dims(1)), "the gradient should have the pool's shape");
    io.set(0, DType::f32, io.elements(2));
  }

  Kernel prepare(Binding& io) const override {
    io.describe("unpool");
    const Shape y = io.out_shape();
    return [batch = y[0], channels = y.back(), size = element_count(y, 1, io.rank(0)),
            pooled = element_count(io.shape(0), 1, io.rank(0))](const Frame& f) {
      f.pool.run_ranges(batch, size, [&](Index begin, Index end, int) {
        for (Index image = begin; image < end; ++image) {
          float* out = f.out<float>() + image * size;
          const float* gradient = f.in<float>(0) + image * pooled;
          const std::int32_t* pixels = f.in<std::int32_t>(1) + image * pooled;
          std::fill_n(out, size, 0.0F);
          for (Index i = 0; i < pooled;) {
            for (Index c = 0; c < channels; ++c, ++i) out[pixels[i] * channels + c] += gradient[i];
          }
        }
      });
    };
  }
};

}  // namespace

Table layer_gradients_table() {
  return {
      define<ConvGrad>("com.microsoft.ConvGrad", {3}, whole_in_training),
      define<MaxPoolGradient>("skerry.MaxPoolGradient", {2}, whole_in_training),
      define<FilterGradient>("skerry.FilterGradient", {2, 4}),
      define<Maxima>("skerry.Maxima", {1}),
      define<Unpool>("skerry.Unpool", {3}),
  };
}

}  // namespace skerry::ops
