// The direct method for floats, which is an `IndirectGemm` with nothing added.

#include "backends/cpu/conv/indirect_gemm.h"

namespace skerry::cpu {
namespace {

class DirectConv final : public Convolution {
 public:
  DirectConv(const KernelSet& kernels, const ConvShape& shape, int threads, Staging staging)
      : staging_(staging), product_(kernels, shape, staging, threads) {}

  std::string_view name() const override {
    if (staging_ == Staging::bf16) return "bf16";
    return product_.is_pointwise() ? "gemm" : "direct";
  }
  Index scratch_bytes() const override { return product_.scratch_bytes(); }

  void run(ThreadPool& pool, const Operands& o) const override {
    product_.run_floats(pool, o, [&](const IndirectGemm::Task& task) {
      const Index row = task.pixels.begin;
      for (Index i = task.panels.begin; i < task.panels.end; ++i) {
        const Index column = task.columns(i).begin;
        task.multiply(i, {o.y.data + row * o.y.stride + column, o.y.stride},
                      shifted(o.epilogue, row, column));
      }
    });
  }

 private:
  const Staging staging_;
  const IndirectGemm product_;
};

}  // namespace

std::shared_ptr<const Convolution> make_direct(const KernelSet& kernels, Method method,
                                               const ConvShape& shape, int threads,
                                               bool with_prologue) {
  const Staging staging = method == Method::bf16 ? Staging::bf16
                          : with_prologue        ? Staging::prologue
                                                 : Staging::padding;
  return std::make_shared<DirectConv>(kernels, shape, threads, staging);
}

}  // namespace skerry::cpu
