// The kernels of the lowered operators that only training graphs have.

#include "core/ops/lowered/training.h"

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/tensor/reducer.h"
#include "core/base/split_mix.h"

namespace skerry::cpu {
namespace {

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
    const auto threshold = static_cast<std::uint64_t>(op.ratio * 0x1p32);
    const float kept = 1 / (1 - op.ratio);
    float* out = f.out<float>();
    f.pool.run_ranges(count, 8, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i)
        out[i] = static_cast<float>(split_mix(key, i) >> 32 >= threshold) * kept;
    });
  };
}

}  // namespace

Binders training_binders() {
  return {binder<ops::SumTo, bind_sum_to>(), binder<ops::DropoutMask, bind_dropout_mask>()};
}

}  // namespace skerry::cpu
