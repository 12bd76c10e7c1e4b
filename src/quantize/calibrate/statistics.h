#pragma once

// The first pass over the samples, which records the minimum and maximum of each float tensor.

#include <array>

#include "quantize/calibrate/range.h"
#include "quantize/job.h"
#include "quantize/model/network.h"

namespace skerry::quantization {

/// Statistics of one float tensor over the calibration samples.
struct TensorStats {
  Range range;
  Range held_out;  ///< Over the held-out samples. Empty once equalization has scaled it

  /// The range of each channel of axis 1, if that has a fixed size: over the even batches, and over
  /// the odd ones. Their difference shows how reliable the ranges are.
  std::vector<std::array<Range, 2>> channels;

  Shape shape;      ///< In the first batch
  Index count = 0;  ///< Of all its values
};

/// Fewer values than this say next to nothing about a range.
inline constexpr Index least_values_for_range = 8;

/// Indexed by value.
using Statistics = std::vector<TensorStats>;

/// Checks every sample against `info` and runs the float network on it. Duplicate samples count
/// once, and `job` is told how many distinct ones there are.
Statistics collect_statistics(Job& job, const Network& network, const ModelInfo& info);

/// The step's multiply-adds for one batch.
double multiply_adds(const Network& network, const Statistics& stats, const Step& step);

/// A rough measure of the time that a batch takes, in multiply-adds. Stages that use only some of
/// the samples divide their budget by it.
double cost_of(const Network& network, const Statistics& stats);

}  // namespace skerry::quantization
