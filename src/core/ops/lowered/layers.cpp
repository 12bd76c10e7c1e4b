// Internal operators for float32: channels-last layers, each with what was fused into it.

#include "backends/cpu/conv/depthwise_conv.h"
#include "backends/cpu/conv/several_pixels_conv.h"
#include "backends/cpu/quantized/integer_conv.h"
#include "backends/cpu/tensor/channelwise.h"
#include "backends/cpu/tensor/group_norm.h"
#include "core/ops/common/elementwise.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/layer_attributes.h"

namespace skerry::ops {
namespace {

void require_float(const Operands& io) {
  require(io.common_dtype(0, io.inputs() - 1) == DType::f32, "the input should be float32");
}

/// Folded like any other node if the weights are constant, and else a step of the plan.
struct Pack final : Operator {
  Filter filter;
  bool channels_first;
  Index size;

  explicit Pack(const Attributes& a)
      : filter(Filter::read(a)),
        channels_first(a.flag("channels_first")),
        size(a.integer("size")) {}

  void infer(Inference& io) const override { io.set(0, DType::f32, {size}); }

  Kernel prepare(Binding& io) const override {
    return [this, &kernels = io.kernels(), shape = filter.shape()](const Frame& f) {
      pack_weights(kernels, f.pool, filter.method, shape, f.in<float>(0), channels_first,
                   f.out<float>());
    };
  }
};

/// `activation(x * weights + bias + residual)`. With no spatial axes it is a product with a matrix.
/// Inputs 4 and 5 are the scale and shift of a prologue, whose attributes are under "prologue.".
struct Conv final : Operator {
  ConvLayer layer;
  Activation prologue;

  explicit Conv(const Attributes& a)
      : layer(a), prologue(read_activation(nested(a, "prologue."))) {}

  Dims product_dims(const Operands& io) const {
    return layer.output(layer.axes() > 0 ? io.dims(0, layer.axes() + 2) : io.dims(0));
  }

  /// A residual is fused unless its shape is known to differ. This takes it out again.
  static Vars upgrade(Expansion& io) {
    if (!io.has(3) || !io.type(0).dims ||
        !conflict(Conv(io.node().attributes).product_dims(io), io.dims(3)))
      return {};
    Attributes bare = io.node().attributes;
    write_activation(bare, {});
    const Var sum = call(Op::skerry_Conv, {io[0], io[1], io[2], {}, io[4], io[5]}, bare) + io[3];
    return {call(Op::skerry_Activate, {sum}, io.node().attributes)};
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, DType::f32);
    require_float(io);
    io.set(0, DType::f32, io.has(3) ? broadcast(product_dims(io), io.dims(3)) : product_dims(io));
  }

  Kernel prepare(Binding& io) const override {
    if (io.has(3) && product_dims(io) != io.dims(3)) throw NotYetKnown();
    if (io.out_size() == 0) return {};
    const ConvShape shape = layer.shape(io.dims(0));
    const auto conv =
        layer.idle_taps > 0
            ? make_several_pixels(io.kernels(), shape, layer.idle_taps, io.threads(), io.has(4))
            : make_convolution(io.kernels(), layer.filter.method, shape, io.threads(), io.has(4));
    io.scratch(conv->scratch_bytes());
    io.describe(conv->name(), layer.macs(shape));
    io.allow_overwrite(3);
    io.allow_row_stride();
    const Index channels = shape.groups * shape.in_channels;
    const Index scale_stride = io.has(4) && io.size(4) > channels ? channels : 0;
    return [this, conv, scale_stride, width = shape.groups * shape.out_channels](const Frame& f) {
      conv->run(f.pool, {f.in<float>(0),
                         f.in<float>(1),
                         {f.in<float>(2), {f.in<float>(3), width}, layer.activation},
                         {f.out<float>(), f.row_stride(width)},
                         f.scratch(),
                         {{f.in<float>(4), scale_stride}, f.in<float>(5), prologue}});
    };
  }
};

/// A depthwise skerry.Conv without a residual. With inputs 3 and 4, the weights and bias of the
/// layer under "first.", it runs that layer too. A second output is the mean of each line.
struct Depthwise final : Operator {
  ConvLayer layer;
  std::optional<ConvLayer> first;

  explicit Depthwise(const Node& node) : layer(node.attributes) {
    if (node.input(3) != no_value) first.emplace(nested(node.attributes, "first."));
  }

  Dims middle_dims(const Operands& io) const {
    const Dims x = io.dims(0, layer.axes() + 2);
    return first ? first->output(x) : x;
  }

  void infer(Inference& io) const override {
    require_float(io);
    Dims y = layer.output(middle_dims(io));
    io.set(0, DType::f32, y);
    y.end()[-2] = 1;
    io.set(1, DType::f32, y);
  }

  Kernel prepare(Binding& io) const override {
    require(io.outputs() == 1 || io.out_size() > 0 || io.out_size(1) == 0, "an image is empty");
    if (io.out_size() == 0) return {};
    const ConvShape shape = layer.shape(middle_dims(io));
    const ConvShape before = first ? first->shape(io.dims(0)) : ConvShape{.batch = 0};
    const auto conv = std::make_shared<cpu::DepthwiseConv>(io.kernels(), first ? &before : nullptr,
                                                           shape, io.threads());
    io.scratch(conv->scratch_bytes());
    io.describe(conv->name(), shape.macs() + (first ? first->macs(before) : 0));
    io.allow_row_stride();
    return [this, conv, width = shape.groups * shape.out_channels](const Frame& f) {
      conv->run(f.pool,
                {f.in<float>(0),
                 f.in<float>(1),
                 {f.in<float>(2), {}, layer.activation},
                 {f.out<float>(), f.row_stride(width)},
                 f.scratch()},
                {f.in<float>(3),
                 {f.in<float>(4), {}, first ? first->activation : Activation()},
                 f.out<float>(1)});
    };
  }
};

/// Also takes the maximum of bytes.
struct Pool final : Operator {
  WindowAttributes window;
  Pooling pooling;

  explicit Pool(const Attributes& a)
      : window(a), pooling(static_cast<Pooling>(a.integer("pooling"))) {}

  void infer(Inference& io) const override {
    const int axes = static_cast<int>(window.kernel.size());
    Dims y = io.dims(0, axes + 2);
    std::ranges::copy(window.output(std::span(y).subspan(1, axes), to_dims(window.kernel)),
                      y.begin() + 1);
    io.set(0, io.dtype(0), std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    const std::span<const Dim> x = io.dims(0);
    io.describe("pool");
    io.allow_row_stride();
    return [this, &kernels = io.kernels(), batch = x[0].value(), channels = x.back().value(),
            of_bytes = io.dtype(0) == DType::u8,
            slides = as_two_axes(window.window(x.subspan(1, window.kernel.size()),
                                               to_dims(window.kernel)))](const Frame& f) {
      if (of_bytes) {
        return max_pool_bytes(kernels, f.pool, batch, channels, slides, f.in<cpu::Byte>(0),
                              {f.out<cpu::Byte>(), f.row_stride(channels)});
      }
      pool_images(kernels, f.pool, pooling, batch, channels, slides, f.in<float>(0), f.out<float>(),
                  f.row_stride(channels));
    };
  }
};

struct Activate final : Operator {
  Activation activation;

  explicit Activate(const Attributes& a) : activation(read_activation(a)) {}

  void infer(Inference& io) const override { io.set_like(0, 0); }
  Kernel prepare(Binding& io) const override { return activation_kernel(io, activation); }
};

/// `activation(a op b)`
struct Arithmetic final : Operator {
  skerry::Arithmetic op;
  Activation activation;

  explicit Arithmetic(const Attributes& a)
      : op(static_cast<skerry::Arithmetic>(a.integer("op"))), activation(read_activation(a)) {}

  void infer(Inference& io) const override { infer_broadcast(io, io.common_dtype(0, 1)); }
  Kernel prepare(Binding& io) const override { return arithmetic_kernel(io, op, activation); }
};

/// `activation(x * scale + shift)` along the last axis: a BatchNorm that no layer could take in.
struct Affine final : Operator {
  Activation activation;

  explicit Affine(const Attributes& a) : activation(read_activation(a)) {}

  void infer(Inference& io) const override { io.set_like(0, 0); }

  Kernel prepare(Binding& io) const override {
    io.describe("elementwise");
    io.allow_overwrite(0);
    return [this, &kernels = io.kernels(), columns = io.size(1),
            count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count / columns, columns, [&](Index begin, Index end, int) {
        kernels.affine(activation, {f.in<float>(0) + begin * columns, columns}, f.in<float>(1),
                       f.in<float>(2), {f.out<float>() + begin * columns, columns}, end - begin,
                       columns);
      });
    };
  }
};

/// Instance or group normalization, with a scale and a shift for each channel, and an activation.
struct GroupNorm final : Operator {
  Index groups;
  float epsilon;
  Activation activation;

  explicit GroupNorm(const Attributes& a)
      : groups(a.integer("groups")),
        epsilon(a.real("epsilon", 0)),
        activation(read_activation(a)) {}

  void infer(Inference& io) const override { io.set_like(0, 0); }

  Kernel prepare(Binding& io) const override {
    if (io.out_size() == 0) return {};
    const Shape x = io.shape(0);
    const cpu::GroupNorm norm(io.kernels(),
                              {x[0], io.out_size() / x[0] / x.back(), x.back(), groups});
    io.scratch(norm.scratch_bytes());
    io.describe("normalize");
    io.allow_overwrite(0);
    return [this, norm](const Frame& f) {
      norm.run(f.pool, {f.in<float>(0), f.in<float>(1), f.in<float>(2), epsilon, activation,
                        f.out<float>(), f.scratch()});
    };
  }
};

/// Pairs up `count` channels of two tensors of one shape, from channel `first` on: a Concat, a
/// channel shuffle and one part of a Split.
struct Interleave final : Operator {
  Index first;
  Index count;

  explicit Interleave(const Attributes& a) : first(a.integer("first")), count(a.integer("count")) {}

  void infer(Inference& io) const override {
    require(!conflict(io.dims(0), io.dims(1)), "the inputs should have the same shape");
    Dims y = io.dims(0);
    y.back() = 2 * count;
    io.set(0, DType::f32, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    io.describe("interleave");
    return [this, &kernels = io.kernels(), width = io.shape(0).back(),
            size = io.size(0)](const Frame& f) {
      f.pool.run_ranges(size / width, 2 * count, [&](Index begin, Index end, int) {
        const Index start = begin * width + first;
        kernels.interleave({f.in<float>(0) + start, width}, {f.in<float>(1) + start, width},
                           {f.out<float>() + begin * 2 * count, 2 * count}, end - begin, count);
      });
    };
  }
};

}  // namespace

Table layers_table() {
  return {
      define<Pack>("skerry.Pack", {1}, reads_unaligned),
      define<Conv>("skerry.Conv", {2, 6}),
      define<Depthwise>("skerry.Depthwise", {2, 5}),
      define<Pool>("skerry.Pool", {1}),
      define<Activate>("skerry.Activate", {1}, elementwise),
      define<Arithmetic>("skerry.Arithmetic", {2}, elementwise),
      define<Affine>("skerry.Affine", {3}),
      define<GroupNorm>("skerry.GroupNorm", {3}),
      define<Interleave>("skerry.Interleave", {2}),
  };
}

}  // namespace skerry::ops
