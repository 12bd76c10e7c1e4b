// Kernels that normalize each row of a float32 tensor.

#include "core/ops/nn/normalization.h"
#include "backends/cpu/bind/binders.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::Softmax& /*op*/, Binding& io) {
  io.allow_overwrite(0);
  const Index columns = io.shape(0).back();
  io.describe("softmax");
  return [&kernels = io.kernels(), columns, count = io.out_size()](const Frame& f) {
    f.pool.run_ranges(count / columns, 4 * columns, [&](Index begin, Index end, int) {
      kernels.softmax({f.in<float>(0) + begin * columns, columns},
                      {f.out<float>() + begin * columns, columns}, end - begin, columns, 1);
    });
  };
}

Kernel bind(const ops::LayerNormalization& op, Binding& io) {
  io.allow_overwrite(0);
  const Index columns = io.shape(0).back();
  io.describe("normalize");
  return [&op, &kernels = io.kernels(), columns, count = io.out_size()](const Frame& f) {
    f.pool.run_ranges(count / columns, 2 * columns, [&](Index begin, Index end, int) {
      kernels.normalize({f.in<float>(0) + begin * columns, columns}, f.in<float>(1), f.in<float>(2),
                        op.epsilon, {f.out<float>() + begin * columns, columns}, end - begin,
                        columns);
    });
  };
}

}  // namespace

Binders normalization_binders() {
  return {binder<ops::Softmax, bind>(), binder<ops::LayerNormalization, bind>()};
}

}  // namespace skerry::cpu
