// The kernels of packed convolutions.

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/conv/depthwise_conv.h"
#include "backends/cpu/lower/packed_layers.h"

namespace skerry::cpu {
namespace {

Kernel bind_pack(const Pack& op, Binding& io) {
  return [&op, &kernels = io.kernels(), shape = op.filter.shape()](const Frame& f) {
    pack_weights(kernels, f.pool, op.method, shape, f.in<float>(0), op.filter.channels_first,
                 f.out<float>());
  };
}

Kernel bind_conv(const PackedConv& op, Binding& io) {
  using enum PackedConv::Input;
  // The node is then rewritten for these shapes, and its `upgrade` takes the residual out.
  if (io.has(residual) && op.geometry.output(io) != io.dims(residual)) throw NotYetKnown();
  if (io.out_size() == 0) return {};
  ConvShape shape = op.geometry.shape(io.dims(x));
  const auto conv =
      make_convolution(io.kernels(), op.method, shape, io.threads(), io.has(scale), op.zero_taps);
  io.scratch(conv->scratch_bytes());
  shape.window.back().kernel -= op.zero_taps;  // A profile counts only the model's own taps
  io.describe(conv->name(), shape.macs());
  if (op.zero_taps == 0) io.allow_overwrite(residual);
  io.allow_row_stride();
  const Index channels = shape.groups * shape.in_channels;
  const Index scale_stride = io.has(scale) && io.size(scale) > channels ? channels : 0;
  return [&op, conv, scale_stride, width = shape.groups * shape.out_channels](const Frame& f) {
    conv->run(f.pool, {f.in<float>(x),
                       f.in<float>(weights),
                       {f.in<float>(bias), {f.in<float>(residual), width}, op.activation},
                       {f.out<float>(), f.row_stride(width)},
                       f.scratch(),
                       {{f.in<float>(scale), scale_stride}, f.in<float>(shift), op.prologue}});
  };
}

Kernel bind_depthwise(const Depthwise& op, Binding& io) {
  using enum Depthwise::Input;
  require(io.outputs() == 1 || io.out_size() > 0 || io.out_size(1) == 0, "an image is empty");
  if (io.out_size() == 0) return {};
  const ConvShape shape = op.conv.geometry.shape(op.middle_dims(io));
  const ConvShape first = op.first ? op.first->geometry.shape(io.dims(x)) : ConvShape{.batch = 0};
  const auto conv = std::make_shared<DepthwiseConv>(io.kernels(), op.first ? &first : nullptr,
                                                    shape, io.threads());
  io.scratch(conv->scratch_bytes());
  io.describe(conv->name(), shape.macs() + first.macs());
  io.allow_row_stride();
  return [&op, conv, width = shape.groups * shape.out_channels](const Frame& f) {
    conv->run(f.pool,
              {f.in<float>(x),
               f.in<float>(weights),
               {f.in<float>(bias), {}, op.conv.activation},
               {f.out<float>(), f.row_stride(width)},
               f.scratch()},
              {f.in<float>(first_weights),
               {f.in<float>(first_bias), {}, op.first ? op.first->activation : Activation()},
               f.out<float>(1)});
  };
}

}  // namespace

Binders packed_conv_binders() {
  return {binder<Pack, bind_pack>(), binder<PackedConv, bind_conv>(),
          binder<Depthwise, bind_depthwise>()};
}

}  // namespace skerry::cpu
