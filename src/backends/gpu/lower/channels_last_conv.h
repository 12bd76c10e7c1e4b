#pragma once

#include "core/ops/lowered/conv.h"

namespace skerry::gpu {

/// An `ops::Conv` whose weights are [filters, kernel..., channels], like its images. A kernel can
/// then read four channels of both with one load each.
struct ChannelsLastConv : ops::Conv {};

}  // namespace skerry::gpu
