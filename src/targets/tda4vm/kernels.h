#pragma once

// Each function here makes the emulator's kernel for one kind of layer. The layer must be within
// the limits.

#include <functional>

#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// Takes a tensor for each of the layer's inputs, including constants, and returns its outputs.
using LayerKernel = std::function<Tensors(std::span<const Tensor> inputs, ThreadPool& pool)>;

LayerKernel product(const offload::Layer& layer);

LayerKernel binary(const offload::Layer& layer);  ///< Add, Sub, Mul, Div and Max
LayerKernel table(const offload::Layer& layer);   ///< Any function of one number
LayerKernel clamp(const offload::Layer& layer);   ///< Relu, Clip and Identity
LayerKernel prelu(const offload::Layer& layer);

LayerKernel average(const offload::Layer& layer);
LayerKernel softmax(const offload::Layer& layer);
LayerKernel batch_normalization(const offload::Layer& layer);
LayerKernel normalization(const offload::Layer& layer);  ///< Instance and layer normalization

LayerKernel selection(const offload::Layer& layer);      ///< Ops that only pick from their input
LayerKernel concatenation(const offload::Layer& layer);  ///< Concat and Pad
LayerKernel resize(const offload::Layer& layer);

}  // namespace skerry::tda4vm
