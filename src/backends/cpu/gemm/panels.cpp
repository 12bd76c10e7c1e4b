#include "backends/cpu/gemm/panels.h"

#include "backends/cpu/simd/pair_kernels.h"

#include <cstring>

namespace skerry::cpu {

void pack_panel(const KernelSet& kernels, const Panels& panels, Index panel, const float* matrix,
                MatrixStrides strides, Index depth, float* out) {
  const Index columns = panels.columns(panel);
  const Index padded = panels.padded(panel);
  const float* in = matrix + panels.first(panel) * strides.column_stride;
  if (strides.column_stride == 1 || columns == 1) {
    kernels.activate({}, {in, strides.row_stride}, {out, padded}, depth, columns);
  } else if (strides.row_stride == 1 || depth == 1) {
    kernels.transpose({in, strides.column_stride}, {out, padded}, columns, depth);
  } else {
    for (Index c = 0; c < columns; ++c) {
      kernels.activate({}, {in + c * strides.column_stride, strides.row_stride}, {out + c, padded},
                       depth, 1);
    }
  }
  for (Index k = 0; k < depth && columns < padded; ++k) {
    std::fill(out + k * padded + columns, out + (k + 1) * padded, 0.0F);
  }
}

void point_at_bytes(const float** pointers, const void* first, Index stride, Index count) {
  // This loop shows in the time of a short product, and GCC does not vectorise it at -O2.
  using Pair = std::uintptr_t __attribute__((vector_size(2 * sizeof(std::uintptr_t))));
  const auto start = reinterpret_cast<std::uintptr_t>(first);
  const auto step = static_cast<std::uintptr_t>(stride);
  Pair pair = {start, start + step};
  Index r = 0;
  for (; r + 8 <= count; r += 8, pair += 8 * step) {
    const Pair eight[] = {pair, pair + 2 * step, pair + 4 * step, pair + 6 * step};
    std::memcpy(static_cast<void*>(pointers + r), eight, sizeof eight);
  }
  for (; r < count; ++r)
    pointers[r] = reinterpret_cast<const float*>(static_cast<const char*>(first) + r * stride);
}

void finish_sums(const KernelSet& kernels, Rows sums, const Epilogue& epilogue, OutputRows y,
                 Index rows, Index columns) {
  const Rows residual = epilogue.residual;
  if (residual.data != nullptr && !epilogue.is_gated)
    return kernels.arithmetic(Arithmetic::add, epilogue.activation, sums, residual, y, rows,
                              columns);
  kernels.activate(epilogue.activation, sums, y, rows, columns);
  if (epilogue.is_gated)
    kernels.arithmetic(Arithmetic::multiply, {}, {y.data, y.stride}, residual, y, rows, columns);
}

BlockedSum::BlockedSum(std::span<const Run> runs, Kernel kernel, Index unit) : kernel_(kernel) {
  // The weights of this part and of the next, which are prefetched, take a quarter of a 1 MB L2.
  constexpr Index deepest_part = 512;
  for (const Run& run : runs) depth_ += run.length;
  const Index part_depth =
      round_up(divide_up(depth_, std::max<Index>(divide_up(depth_, deepest_part), 1)), unit);
  parts_.push_back({});
  for (Run run : runs) {
    while (run.length > 0) {
      if (parts_.back().depth == part_depth) parts_.push_back({std::ssize(runs_), 0, 0});
      Part& part = parts_.back();
      const Index length = std::min(run.length, part_depth - part.depth);
      if (part.runs > 0 && runs_.back().offset + runs_.back().length == run.offset) {
        runs_.back().length += length;
      } else {
        runs_.push_back({run.offset, length});
        ++part.runs;
      }
      part.depth += length;
      run = {run.offset + length, run.length - length};
    }
  }
}

void BlockedSum::multiply(const KernelSet& kernels, const Product& product, float* partial,
                          const float* weights_end, float* widened) const {
  const Index padded = round_up(product.columns, kernels.lanes);
  const bool is_narrow = product.storage != Storage::f32;
  const int widest =
      product.balance.rows != nullptr ? PairKernels::panel_vectors : kernels.layers->panel_vectors;
  const bool widens = is_narrow && (product.row_count > 2 || padded != widest * kernels.lanes);
  const float* weights = product.panel;
  Product p = product;
  if (widens) p.storage = Storage::f32;
  for (const Part& part : parts_) {
    const bool is_last = &part == &parts_.back();
    const Index size = part.depth * padded / (is_narrow ? 2 : 1);
    if (widens) kernels.layers->widen(product.storage, weights, widened, 2 * size);
    p.panel = widens ? widened : weights;
    weights += size;
    p.runs = runs_.data() + part.first_run;
    p.run_count = part.runs;
    p.out = is_last ? product.out : OutputRows{partial, padded};
    p.epilogue = is_last ? product.epilogue : Epilogue{product.epilogue.bias};
    p.requantization = is_last ? product.requantization : nullptr;
    p.balance.scales = is_last ? product.balance.scales : nullptr;
    if (weights_end != nullptr) {
      const Index half = std::min<Index>(size, weights_end - weights) / 2;
      const bool both = product.columns > kernels.lanes;
      p.lookahead[0] = lookahead(weights, both ? half : 2 * half);
      p.lookahead[1] = lookahead(weights + half, half);
    }
    (kernel_ != nullptr ? kernel_ : kernels.layers->multiply)(p);
    p.partial = {partial, padded};
    p.lookahead[0] = p.lookahead[1] = {};
  }
}

}  // namespace skerry::cpu
