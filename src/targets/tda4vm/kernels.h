#pragma once

// Each function prepares the emulation of a layer that is within the limits.

#include <functional>

#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// Gets a tensor for each of the layer's inputs, constants too, and gives its outputs.
using LayerKernel = std::function<Tensors(std::span<const Tensor> inputs, ThreadPool& pool)>;

LayerKernel product(const offload::Layer& layer);

LayerKernel binary(const offload::Layer& layer);  ///< Add, Sub, Mul, Div and Max
LayerKernel table(const offload::Layer& layer);   ///< Any function of one number
LayerKernel clamp(const offload::Layer& layer);   ///< Relu, Clip and Identity
LayerKernel prelu(const offload::Layer& layer);

LayerKernel average(const offload::Layer& layer);
LayerKernel softmax(const offload::Layer& layer);
LayerKernel batch_normalization(const offload::Layer& layer);
LayerKernel normalization(const offload::Layer& layer);  ///< By the tensor's own statistics

LayerKernel selection(
    const offload::Layer& layer);  ///< Each result is one of the first input's numbers
LayerKernel joining(const offload::Layer& layer);  ///< Concat and Pad
LayerKernel resize(const offload::Layer& layer);

}  // namespace skerry::tda4vm
