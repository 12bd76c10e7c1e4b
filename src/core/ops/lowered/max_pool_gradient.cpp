#include "core/ops/lowered/max_pool_gradient.h"

#include "core/ops/common/gradients.h"
#include "core/ops/lowered/conv.h"

namespace skerry::ops {

Vars MaxPoolGradient::expand(Expansion& io) const {
  if (io.dtype(x) != DType::f32 || io.rank(x) > 4)
    return {scattered(io[output_gradient], positions(io[x]), io[x])};
  const Var image = channels_to_last(io[x]);
  const Vars inputs = {channels_to_last(io[output_gradient]),
                       emit(Maxima{WindowAttributes(pool)}, {image}), shape_of(image)};
  return {channels_from_last(emit(Unpool{}, inputs))};
}

Var MaxPoolGradient::positions(Var image) const {
  Attributes row_major = pool;
  row_major.erase("storage_order");
  return image.builder->add(Op::MaxPool, {image}, row_major, 2)[1];
}

void Maxima::infer(Inference& io) const {
  io.set(0, DType::i32, windowed_dims(window, window.kernel, io.dims(0)));
}

void Unpool::infer(Inference& io) const {
  require(!conflict(io.dims(pooled), io.dims(maxima)), "the gradient should have the pool's shape");
  io.set(0, DType::f32, io.elements(output_shape));
}

}  // namespace skerry::ops
