#pragma once

// The first pass over the samples, which records the minimum and maximum of each float tensor.

#include "quantize/job.h"
#include "quantize/model/network.h"

namespace skerry::quantization {

/// Checks every sample against `info` and runs the float network on it to fill in its `stats`.
/// Duplicate samples count once, and `job` is told how many distinct ones there are.
void collect_statistics(Job& job, Network& network, const ModelInfo& info);

/// The step's multiply-adds for one batch.
double multiply_adds(const Network& network, const Step& step);

/// A rough measure of the time that a batch takes, in multiply-adds. Stages that use only some of
/// the samples divide their budget by it.
double cost_of(const Network& network);

}  // namespace skerry::quantization
