#pragma once

#include "backends/cpu/conv/convolution.h"

namespace skerry::cpu {

/// A direct convolution of at most a vector of filters, which are shifted copies of a few: each
/// copy makes one of several neighbouring pixels, and has `idle_taps` zeros in each of its lines.
/// It takes no residual.
std::shared_ptr<const Convolution> make_several_pixels(const KernelSet& kernels,
                                                       const ConvShape& shape, Index idle_taps,
                                                       int threads, bool with_prologue);

}  // namespace skerry::cpu
