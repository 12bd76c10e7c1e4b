#pragma once

// Products of two batches of matrices of bytes that are both computed: the integer version of
// `BatchedGemm`. The sums are exact, or wrap around as int32 does.
//
// A CPU with an exact product of four bytes takes the operands with their zero points, and the sums
// of the rows and of the columns then correct the result (Jacob and others, 2018). Any other CPU
// takes both as int16, less their zero points, since these weights cannot be split at load time.

#include "backends/cpu/gemm/batched_gemm.h"
#include "backends/cpu/quantized/integer_conv.h"

namespace skerry::cpu {

class BatchedByteGemm final : public ThreadedKernel {
 public:
  struct Operands {
    const Byte* a;
    const Byte* b;
    int a_zero;
    int b_zero;
    std::optional<float> scale;      ///< Without one, the output is int32
    std::optional<ByteRange> range;  ///< Makes the output bytes
    void* y;
  };

  /// The rows or the columns of `b` are dense. The result is not empty.
  BatchedByteGemm(const KernelSet& kernels, BatchedGemm::Problem problem, int threads);

  std::string_view name() const { return quads_ ? "int8 gemm" : "int16 gemm"; }
  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  /// Copies rows of `depth` bytes to rows of whole words: less `zero`, or as quads plus `shift`.
  void stage(ByteRows in, int zero, int shift, float* out, Index rows) const;

  void pack(const Operands& o, const Byte* b, Index panel, std::byte* scratch) const;
  void run_task(const Operands& o, Index matrix, Index task, std::byte* scratch) const;

  const BatchedGemm::Problem problem_;
  const IntegerKernels& integers_ = *kernels_.integers;
  const bool quads_ = integers_.most_pair > 255;
  const Index words_ = divide_up(problem_.depth, quads_ ? 4 : 2);  // Of a row
  const Panels panels_{kernels_, problem_.columns};
  const BlockedSum sum_{std::array{Run{0, words_}},
                        quads_ ? integers_.multiply_quads : integers_.multiply_pairs};
  Tiling tiling_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> left_;
  ScratchLayout::Array<float> right_;  // The columns of a panel, before they are transposed
  ScratchLayout::Array<float> packed_;
  ScratchLayout::Array<float> row_terms_;
  ScratchLayout::Array<float> column_sums_;
  ScratchLayout::Array<float> scales_;
  ScratchLayout::Array<float> sums_;
};

}  // namespace skerry::cpu
