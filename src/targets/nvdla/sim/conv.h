#pragma once

#include <map>
#include <optional>

#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {

struct ConvDescriptors {
  ConvOp op;
  ConvSurface surface;
};

/// Throws `Error` with the limit that they break. The cubes are checked elsewhere. `before` is the
/// task's previous convolution, which may have left something in the buffer.
void check_conv(const ConvDescriptors& conv, const std::optional<ConvDescriptors>& before);

inline WeightLayout weight_layout(const ConvDescriptors& conv) {
  return {conv.surface.dst.channels, conv.op.kernel_channels, conv.op.kernel_height,
          conv.op.kernel_width};
}

/// Makes the convolutions of one task, in order. The pieces of a layer share their weights.
class ConvMaker {
 public:
  struct Filters;

  std::unique_ptr<SimulatedOp> make(const ConvDescriptors& conv, const Addresses& addresses);

 private:
  std::optional<ConvDescriptors> before_;
  std::map<std::vector<Index>, std::shared_ptr<const Filters>> filters_;
};

}  // namespace skerry::nvdla::sim
