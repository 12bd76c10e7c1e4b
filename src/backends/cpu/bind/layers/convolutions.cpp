// The kernels of convolutions, and of the pools and channel shuffles between them.

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/packed_layers.h"
#include "backends/cpu/quantized/code_product.h"
#include "backends/cpu/quantized/integer_conv.h"
#include "backends/cpu/tensor/channelwise.h"
#include "core/ops/lowered/layers.h"

namespace skerry::cpu {
namespace {

Kernel bind_pack(const Pack& op, Binding& io) {
  return [&op, &kernels = io.kernels(), shape = op.filter.shape()](const Frame& f) {
    pack_weights(kernels, f.pool, op.packing, shape, f.in<float>(0), op.filter.channels_first,
                 f.out<float>());
  };
}

Kernel bind_conv(const PackedConv& op, Binding& io) {
  using enum PackedConv::Input;
  // The node is then rewritten for these shapes, and its `upgrade` takes the residual out.
  if (io.has(residual) && op.geometry.output(io) != io.dims(residual)) throw NotYetKnown();
  require(io.outputs() == 1 || io.out_size() > 0 || io.out_size(1) == 0, "an image is empty");
  if (io.out_size() == 0) return {};
  ConvShape shape = op.geometry.shape(io.dims(x));
  const auto make = [&](int threads) {
    return op.codes ? make_code_product(io.kernels(), *op.codes, shape, threads)
                    : make_convolution(io.kernels(), op.packing, shape, threads, io.has(scale),
                                       op.zero_taps);
  };
  const Index channels = shape.groups * shape.in_channels;
  const Index scale_stride = io.has(scale) && io.size(scale) > channels ? channels : 0;
  const auto operands = [&op, scale_stride,
                         width = shape.groups * shape.out_channels](const Frame& f) {
    return Convolution::Operands{
        f.in<float>(x),
        f.in<float>(weights),
        {f.in<float>(bias), {f.in<float>(residual), width}, op.activation, op.is_gated},
        {f.out<float>(), f.row_stride(width)},
        f.scratch(),
        {{f.in<float>(scale), scale_stride}, f.in<float>(shift), op.prologue},
        f.out<float>(1)};
  };

  const SharedConvolution conv = make(io.threads());
  if (io.is_worth_slicing()) {
    const SharedConvolution alone = io.threads() > 1 ? make(1) : conv;
    const auto lines = [alone, operands](const Frame& f, Index begin, Index end) {
      alone->run_lines(f.pool, operands(f), {begin, end});
    };
    if (const auto [window, unit] = alone->bands(); unit > 0)
      io.slice({shape.batch, window, unit, x, 1U << residual, alone->scratch_bytes(), lines,
                io.size(weights) * Index{sizeof(float)}});
  }
  io.scratch(conv->scratch_bytes());
  shape.window.back().kernel -= op.zero_taps;  // A profile counts only the model's own taps
  io.describe(conv->name(), shape.macs());
  if (op.zero_taps == 0 && !op.is_gated) io.allow_overwrite(residual);
  io.allow_row_stride();
  return [conv, operands](const Frame& f) { conv->run(f.pool, operands(f)); };
}

Kernel bind_pool(const ops::Pool& op, Binding& io) {
  const Dims& x = io.dims(0);
  io.describe("pool");
  io.allow_row_stride();
  const Index batch = x[0].value();
  const Index channels = x.back().value();
  const Window window = image_window(op.window, op.window.kernel, x);
  if (io.dtype(0) == DType::u8) {
    return [=, &kernels = io.kernels()](const Frame& f) {
      max_pool_bytes(kernels, f.pool, batch, channels, window, f.in<Byte>(0),
                     {f.out<Byte>(), f.row_stride(channels)});
    };
  }
  const auto lines = [=, &op, &kernels = io.kernels()](const Frame& f, Index begin, Index end) {
    pool_lines(kernels, op.pooling, {begin, end}, channels, window, f.in<float>(0),
               {f.out<float>(), f.row_stride(channels)});
  };
  if (io.is_worth_slicing())
    io.slice({.images = batch, .lines = window[0], .windowed = 0, .kernel = lines});
  return [lines, count = batch * window[0].out,
          cost = pooled_line_cost(channels, window)](const Frame& f) {
    f.pool.run_ranges(count, cost, [&](Index begin, Index end, int) { lines(f, begin, end); });
  };
}

Kernel bind_interleave(const ops::Interleave& op, Binding& io) {
  io.describe("interleave");
  return [&kernels = io.kernels(), first = op.first, count = op.count, width = io.shape(0).back(),
          size = io.size(0)](const Frame& f) {
    f.pool.run_ranges(size / width, 2 * count, [&](Index begin, Index end, int) {
      const Index start = begin * width + first;
      kernels.interleave({f.in<float>(0) + start, width}, {f.in<float>(1) + start, width},
                         {f.out<float>() + begin * 2 * count, 2 * count}, end - begin, count);
    });
  };
}

}  // namespace

Binders image_layer_binders() {
  return {binder<Pack, bind_pack>(), binder<PackedConv, bind_conv>(),
          binder<ops::Pool, bind_pool>(), binder<ops::Interleave, bind_interleave>()};
}

}  // namespace skerry::cpu
