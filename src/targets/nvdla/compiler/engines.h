#pragma once

// Turns a convolution, an elementwise step or a pool of any size into ops that fit the three
// engines.

#include "targets/nvdla/compiler/sdp_config.h"
#include "targets/nvdla/compiler/tiling.h"

namespace skerry::nvdla::compiler {

/// The weights of a convolution in which each kernel reads `depth` adjacent channels.
struct GroupedWeights {
  Index depth = 1;
  std::vector<Index> first_channels;  ///< One for each kernel
  std::vector<std::int8_t> weights;   ///< By kernel, channel, row and column

  Index kernels() const { return std::ssize(first_channels); }
};

struct Convolution {
  Feature src;
  PlaneWindow window;
  GroupedWeights filter;
  Index pad_value = 0;
};

/// The hardware has no grouped convolution. So every 8 kernels become a dense convolution over only
/// the channels that they read.
void convolve(Schedule& schedule, const Convolution& convolution, const SdpConfig& sdp,
              const Feature& dst);

void transform(Schedule& schedule, const Feature& src, const SdpConfig& sdp, const Feature& dst);

/// An average includes the padding in its count.
void pool(Schedule& schedule, const Feature& src, const PlaneWindow& window, PdpOp::Mode mode,
          Index pad_value, const Feature& dst);

}  // namespace skerry::nvdla::compiler
