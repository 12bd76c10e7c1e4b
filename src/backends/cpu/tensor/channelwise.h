#pragma once

#include "backends/cpu/plain/plain.h"

namespace skerry::cpu {

/// Pools channels-last images. `window` has two axes. A `y_stride` of 0 is dense.
void pool_images(const KernelSet& kernels, ThreadPool& pool, Pooling pooling, Index batch,
                 Index channels, const Window& window, const float* x, float* y,
                 Index y_stride = 0);

/// For each window of a max pool, the pixel of its image that holds the first maximum.
void find_maxima(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                 const Window& window, const float* x, std::int32_t* maxima);

}  // namespace skerry::cpu
