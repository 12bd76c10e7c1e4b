#pragma once

// Layers with a 3 by 3 window and many pixels, by Winograd's method: see winograd.glsl.

#include "backends/gpu/bind/product/product.h"

namespace skerry::gpu {

/// Whether the method can do a layer of that shape, or its filter's gradient, and is quicker than
/// the product `direct`.
bool prefers_winograd(const Binding& io, const ConvShape& shape, const Product& direct);

/// These take the operands of `direct`. A layer's weights must have their channels last.
Launches winograd_conv(Binding& io, const Product& direct, const Epilogue& epilogue);
Launches winograd_filter_gradient(Binding& io, const Product& direct, const Epilogue& epilogue);

}  // namespace skerry::gpu
