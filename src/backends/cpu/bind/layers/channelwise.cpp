// The kernels of channels-last layers that have no weights to pack.

#include "backends/cpu/tensor/channelwise.h"

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/packed_layers.h"
#include "backends/cpu/quantized/integer_conv.h"
#include "backends/cpu/tensor/group_norm.h"
#include "core/ops/lowered/layers.h"

namespace skerry::cpu {
namespace {

Kernel bind_pool(const ops::Pool& op, Binding& io) {
  const Dims& x = io.dims(0);
  io.describe("pool");
  io.allow_row_stride();
  return [&op, &kernels = io.kernels(), batch = x[0].value(), channels = x.back().value(),
          of_bytes = io.dtype(0) == DType::u8,
          window = image_window(op.window, op.window.kernel, x)](const Frame& f) {
    if (of_bytes) {
      return max_pool_bytes(kernels, f.pool, batch, channels, window, f.in<Byte>(0),
                            {f.out<Byte>(), f.row_stride(channels)});
    }
    pool_images(kernels, f.pool, op.pooling, batch, channels, window, f.in<float>(0),
                f.out<float>(), f.row_stride(channels));
  };
}

Kernel bind_group_norm(const ActivatedGroupNorm& op, Binding& io) {
  using enum ops::GroupNorm::Input;
  if (io.out_size() == 0) return {};
  const Shape shape = io.shape(x);
  const GroupNorm norm(
      io.kernels(), {shape[0], io.out_size() / shape[0] / shape.back(), shape.back(), op.groups});
  io.scratch(norm.scratch_bytes());
  io.describe("normalize");
  io.allow_overwrite(x);
  return [&op, norm](const Frame& f) {
    norm.run(f.pool, {f.in<float>(x), f.in<float>(scale), f.in<float>(shift), op.epsilon,
                      op.activation, f.out<float>(), f.scratch()});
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

Binders channelwise_binders() {
  return {binder<ops::Pool, bind_pool>(), binder<ActivatedGroupNorm, bind_group_norm>(),
          binder<ops::Interleave, bind_interleave>()};
}

}  // namespace skerry::cpu
