// The kernels that only training graphs need: gradients, and the masks of Dropout.

#include <algorithm>
#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/conv/conv_gradients.h"
#include "backends/cpu/lower/packed_layers.h"
#include "backends/cpu/tensor/channelwise.h"
#include "backends/cpu/tensor/reducer.h"
#include "core/base/split_mix.h"
#include "core/ops/common/gradients.h"
#include "core/ops/lowered/max_pool_gradient.h"
#include "core/ops/lowered/training.h"

namespace skerry::cpu {
namespace {

/// `make` is not called if an input is empty, since the gradient is then zero.
Kernel bind_gradient(Binding& io, std::string_view name, const ConvShape& shape,
                     FunctionRef<SharedGradient()> make) {
  if (io.size(0) == 0 || io.size(1) == 0)
    return [count = io.out_size()](const Frame& f) { std::fill_n(f.out<float>(), count, 0.0F); };
  const SharedGradient gradient = make();
  io.scratch(gradient->scratch_bytes());
  io.describe(name, shape.macs());
  return [gradient](const Frame& f) {
    gradient->run(f.pool,
                  {f.in<float>(0), f.in<float>(1), f.in<std::int32_t>(PooledConvGradient::maxima),
                   f.out<float>(), f.scratch()});
  };
}

Kernel bind_filter_gradient(const ops::FilterGradient& op, Binding& io) {
  const ConvShape shape = op.geometry.shape(io.dims(ops::FilterGradient::x));
  return bind_gradient(io, "filter gradient", shape,
                       [&] { return make_filter_gradient(io.kernels(), shape, io.threads()); });
}

Kernel bind_pooled_gradient(const PooledConvGradient& op, Binding& io) {
  const ConvShape shape = op.geometry.shape(op.input);
  const Index pixels =
      element_count(io.shape(PooledConvGradient::pool_gradient), 1, op.geometry.axes() + 1);
  const bool of_input = op.of == PooledConvGradient::Of::input;
  return bind_gradient(io, "sparse", shape, [&] {
    return make_pooled_gradient(io.kernels(), shape, pixels, of_input, io.threads());
  });
}

Kernel bind_maxima(const ops::Maxima& op, Binding& io) {
  io.describe("pool");
  const Dims& x = io.dims(0);
  require(io.size(0) > 0 && io.size(0) / x[0].value() < Index{1} << 30,
          "an image is empty, or too large to train on");
  return [&kernels = io.kernels(), batch = x[0].value(), channels = x.back().value(),
          window = image_window(op.window, op.window.kernel, x)](const Frame& f) {
    find_maxima(kernels, f.pool, batch, channels, window, f.in<float>(0), f.out<std::int32_t>());
  };
}

Kernel bind_unpool(const ops::Unpool&, Binding& io) {
  using enum ops::Unpool::Input;
  io.describe("unpool");
  const Shape y = io.out_shape();
  return [batch = y[0], channels = y.back(), size = element_count(y, 1, io.rank(pooled)),
          count = element_count(io.shape(pooled), 1, io.rank(pooled))](const Frame& f) {
    parallel_for(f.pool, batch, size, [&](Index image) {
      float* out = f.out<float>() + image * size;
      const float* gradient = f.in<float>(pooled) + image * count;
      const std::int32_t* pixels = f.in<std::int32_t>(maxima) + image * count;
      std::fill_n(out, size, 0.0F);
      for (Index i = 0; i < count;) {
        for (Index c = 0; c < channels; ++c, ++i) out[pixels[i] * channels + c] += gradient[i];
      }
    });
  };
}

Kernel bind_sum_to(const ops::SumTo& /*op*/, Binding& io) {
  if (io.size(0) == io.out_size()) return io.view();
  Shape kept = io.out_shape();
  kept.insert(kept.begin(), io.rank(0) - kept.size(), 1);
  std::bitset<max_rank> axes;
  for (int axis = 0; axis < io.rank(0); ++axis) axes[axis] = kept[axis] == 1;
  io.describe("reduce");
  return [reducer = Reducer(io.kernels(), Reduction::sum, io.dtype(0), io.shape(0), axes)](
             const Frame& f) { reducer.run(f.pool, f.in(0), f.out()); };
}

Kernel bind_dropout_mask(const ops::DropoutMask& op, Binding& io) {
  io.describe("dropout");
  return [&op, count = io.out_size()](const Frame& f) {
    const Index seed = *f.in<Index>(ops::DropoutMask::seed);
    const std::uint64_t key = split_mix(split_mix(seed, 0), op.stream);
    const std::uint64_t threshold = op.threshold();
    const float kept = op.kept();
    float* out = f.out<float>();
    f.pool.run_ranges(count, 8, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i)
        out[i] = static_cast<float>(split_mix(key, i) >> 32 >= threshold) * kept;
    });
  };
}

/// Only a device's step has this node, so the kernel is plain.
Kernel bind_cross_entropy(const ops::CrossEntropy& /*op*/, Binding& io) {
  using Op = ops::CrossEntropy;
  return [label_type = io.dtype(Op::labels), rows = io.size(Op::labels),
          classes = io.shape(Op::logits)[1]](const Frame& f) {
    double losses = 0;
    Index right = 0;
    for (Index row = 0; row < rows; ++row) {
      const float* x = f.in<float>(Op::logits) + row * classes;
      const Index label = label_type == DType::i64 ? f.in<Index>(Op::labels)[row]
                                                   : f.in<std::int32_t>(Op::labels)[row];
      ops::require_label(label, classes);
      const float* peak = std::max_element(x, x + classes);
      double sum = 0;
      for (Index c = 0; c < classes; ++c) sum += std::exp(double{x[c]} - *peak);
      float* gradient = f.out<float>(Op::loss_gradient) + row * classes;
      for (Index c = 0; c < classes; ++c) {
        const double error = std::exp(double{x[c]} - *peak) / sum - (c == label ? 1 : 0);
        gradient[c] = static_cast<float>(error / static_cast<double>(rows));
      }
      losses += std::log(sum) + (double{*peak} - x[label]);
      right += peak == x + label ? 1 : 0;
    }
    *f.out<float>(Op::loss) = static_cast<float>(losses / static_cast<double>(rows));
    *f.out<float>(Op::right_answers) = static_cast<float>(right);
  };
}

}  // namespace

Binders layer_gradient_binders() {
  return {binder<ops::FilterGradient, bind_filter_gradient>(),
          binder<PooledConvGradient, bind_pooled_gradient>(),
          binder<ops::Maxima, bind_maxima>(),
          binder<ops::Unpool, bind_unpool>(),
          binder<ops::SumTo, bind_sum_to>(),
          binder<ops::CrossEntropy, bind_cross_entropy>(),
          binder<ops::DropoutMask, bind_dropout_mask>()};
}

}  // namespace skerry::cpu
