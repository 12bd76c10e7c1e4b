#pragma once

#include "quantize/place/placement.h"

namespace skerry::quantization {

/// The estimated cost of one step, or of a model.
struct Cost {
  double time = 0;   ///< In the time of a multiply-add in 8 bits
  double bytes = 0;  ///< Of weights and tables
};

/// Estimates the time and size of a network's steps under any placement.
class CostModel {
 public:
  CostModel(const Network& network, const Constraints& constraints);

  Cost of(const Placement& placement, int step) const;
  Cost of(const Placement& placement) const;

 private:
  const Network& network_;
  const Constraints& constraints_;
  std::vector<double> work_;     ///< For each step, its time in 8 bits
  std::vector<double> weights_;  ///< For each step, the number of its weights
};

}  // namespace skerry::quantization
