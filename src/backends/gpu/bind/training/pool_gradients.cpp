// The gradient of a max pool: which pixel each window took, and the way back to those pixels.

#include "backends/gpu/bind/expression/epilogue.h"
#include "backends/gpu/bind/windows/window.h"
#include "backends/gpu/lower/training_nodes.h"
#include "core/ops/lowered/max_pool_gradient.h"

namespace skerry::gpu {
namespace {

/// A launch of `file` with a thread for each few channels of `count` elements.
Launch pool_launch(std::string file, const Window& window, Index channels, Index count) {
  const int lanes = channels % 4 == 0 ? 4 : 1;
  Launch launch(std::move(file));
  define_window(launch, window);
  return launch.define("LANES", lanes).size("CHANNELS", channels).items(count / lanes);
}

Launch maxima_launch(Binding& io, const ops::WindowAttributes& window, int output) {
  const Dims& x = io.dims(0);
  require(io.size(0) > 0, "an image is empty, or too large to train on");
  io.describe("maxima");
  return pool_launch("maxima.glsl", ops::image_window(window, window.kernel, x), x.back().value(),
                     io.out_size())
      .read("x", io.in(0))
      .write("maxima", io.out(output))
      .define("POOLS", output > 0);
}

Kernel bind(const ops::Maxima& op, Binding& io) {
  return io.kernel(maxima_launch(io, op.window, 0));
}

Kernel bind(const PoolWithMaxima& op, Binding& io) {
  const Epilogue epilogue(io, op.epilogue, 1, io.out_shape());
  Launch launch = maxima_launch(io, op.window, 1);
  epilogue.attach(launch);
  return epilogue.kernel({launch});
}

Kernel bind(const ops::Unpool& op, Binding& io) {
  using enum ops::Unpool::Input;
  const Shape y = io.out_shape();
  const Window window = ops::image_window(op.window, op.window.kernel, to_dims(y));
  const auto cover = [](const WindowAxis& axis) { return divide_up(reach(axis), axis.stride); };
  io.describe("unpool");
  return io.kernel(pool_launch("unpool.glsl", window, y.back(), io.out_size())
                       .read("pooled", io.in(pooled))
                       .read("maxima", io.in(maxima))
                       .write("y", io.out())
                       .define("COVER_H", cover(window[0]))
                       .define("COVER_W", cover(window[1])));
}

}  // namespace

Binders pool_gradient_binders() {
  return {binder<ops::Maxima, bind>(), binder<PoolWithMaxima, bind>(), binder<ops::Unpool, bind>()};
}

}  // namespace skerry::gpu
