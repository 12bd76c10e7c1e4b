#pragma once

#include "kernels/plain.h"

namespace skerry::kernels {

/// Pools channels-last images. `window` has two axes. A `y_stride` of 0 is dense.
void pool_images(const KernelSet& kernels, ThreadPool& pool, Pooling pooling, Index batch,
                 Index channels, const Window& window, const float* x, float* y,
                 Index y_stride = 0);

}  // namespace skerry::kernels
