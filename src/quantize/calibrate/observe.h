#pragma once

#include <array>

#include "quantize/calibrate/grid.h"
#include "quantize/job.h"
#include "quantize/model/steps.h"

namespace skerry::quantization {

/// What a float tensor held over the samples that calibrate.
struct Seen {
  Range range;
  Range held_out;  ///< Over the other samples. Empty once its channels are scaled

  /// Along axis 1, if that has a fixed size: in the even batches, and in the odd ones.
  std::vector<std::array<Range, 2>> channels;

  Shape shape;      ///< In the first batch
  Index count = 0;  ///< Of all its values
};

/// Fewer values than this show next to nothing of a range.
inline constexpr Index handful = 8;

/// Indexed by value.
using Observations = std::vector<Seen>;

/// Checks every sample against `info`, and runs the float network on it. Tells `job` how many of
/// the samples differ. Copies of one count once.
Observations observe(Job& job, const Network& network, const ModelInfo& info);

/// For one batch.
double multiply_adds(const Network& network, const Observations& seen, const Step& step);

/// A rough measure of the time that a batch takes, in multiply-adds. Stages that use only some of
/// the samples divide their budget by it.
double cost_of(const Network& network, const Observations& seen);

}  // namespace skerry::quantization
