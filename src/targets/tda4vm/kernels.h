#pragma once

// Each function prepares the emulation of a layer that is within the limits.

#include <functional>

#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// Gets a tensor for each of the layer's inputs, constants too, and gives its outputs.
using Kernel = std::function<Tensors(std::span<const Tensor> inputs, ThreadPool& pool)>;

Kernel product(const offload::Layer& layer);

Kernel binary(const offload::Layer& layer);  ///< Add, Sub, Mul, Div and Max
Kernel table(const offload::Layer& layer);   ///< Any function of one number
Kernel clamp(const offload::Layer& layer);   ///< Relu, Clip and Identity
Kernel prelu(const offload::Layer& layer);

Kernel average(const offload::Layer& layer);
Kernel softmax(const offload::Layer& layer);
Kernel batch_normalization(const offload::Layer& layer);
Kernel normalization(const offload::Layer& layer);  ///< By the tensor's own statistics

Kernel selection(const offload::Layer& layer);  ///< Each result is one of the first input's numbers
Kernel joining(const offload::Layer& layer);    ///< Concat and Pad
Kernel resize(const offload::Layer& layer);

}  // namespace skerry::tda4vm
