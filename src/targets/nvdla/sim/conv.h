#pragma once

#include <map>
#include <optional>

#include "core/base/geometry/window.h"
#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {

struct ConvDescriptors {
  ConvOp op;
  ConvSurface surface;
};

/// Throws `Error` with the limit that the descriptors break. The cubes are checked elsewhere.
/// `before` is the task's previous convolution, whose data or weights may still be in the buffer.
void check_conv(const ConvDescriptors& conv, const std::optional<ConvDescriptors>& before);

/// Along the height, then the width.
inline Window window_of(const ConvOp& op) {
  return {{op.input_height, op.kernel_height, op.stride_y, op.dilation_y, op.pad_top, op.pad_bottom,
           op.output_height},
          {op.input_width, op.kernel_width, op.stride_x, op.dilation_x, op.pad_left, op.pad_right,
           op.output_width}};
}

inline WeightLayout weight_layout(const ConvDescriptors& conv) {
  return {conv.surface.dst.channels, conv.op.kernel_channels, conv.op.kernel_height,
          conv.op.kernel_width};
}

/// Makes the convolutions of one task, in order. The tiles of one layer share their packed weights.
class ConvMaker {
 public:
  struct Filters;

  std::unique_ptr<SimulatedOp> make(const ConvDescriptors& conv, const Addresses& addresses);

 private:
  std::optional<ConvDescriptors> before_;
  std::map<std::vector<Index>, std::shared_ptr<const Filters>> filters_;
};

}  // namespace skerry::nvdla::sim
