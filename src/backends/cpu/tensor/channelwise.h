#pragma once

#include "backends/cpu/plain/plain.h"
#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {

/// Pools some output lines of channels-last images, which are numbered through all of them.
/// `window` has two axes.
void pool_lines(const KernelSet& kernels, Pooling pooling, Span lines, Index channels,
                const Window& window, const float* x, OutputRows y);

/// About how many copies of an element one such line costs.
Index pooled_line_cost(Index channels, const Window& window);

/// For each window of a max pool, the pixel of its image that holds the first maximum.
void find_maxima(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                 const Window& window, const float* x, std::int32_t* maxima);

}  // namespace skerry::cpu
