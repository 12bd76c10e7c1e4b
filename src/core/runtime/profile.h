#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

/// One kernel of a run.
struct StepProfile {
  std::string name;    ///< Of the model's node that it came from
  std::string op;      ///< With what was fused into it, such as "Conv+Add+Relu"
  std::string kernel;  ///< Such as "winograd 4x4"; empty for plain code
  Shape output_shape;
  Index macs = 0;   ///< Multiply-adds, as the direct algorithm would count them
  Index bytes = 0;  ///< Of its inputs, weights and outputs
  double seconds = 0;

  /// Positions of the earlier steps whose outputs it reads.
  std::vector<int> reads;

  std::string device;  ///< The back end that ran it; empty for the CPU

  /// Those of `macs` that ran on the device. A branch or a loop may have some on either side.
  Index device_macs = 0;

  /// Why it runs on the CPU although there is a device; otherwise empty.
  std::string fallback;
};

/// The fraction of the steps' multiply-adds that ran on a device; 0 if they have none.
double device_mac_share(std::span<const StepProfile> steps);

/// What a run does.
struct Profile {
  std::vector<StepProfile> steps;
  std::size_t arena_bytes = 0;  ///< For values between kernels, and for scratch

  /// False if steps are missing, because they depend on data and the model was not run.
  bool complete = true;
};

}  // namespace skerry
