#include "quantize/search/search.h"

namespace skerry::quantization {

CostModel::CostModel(const Network& network, const Constraints& constraints)
    : network_(network), constraints_(constraints) {
  // Moving an element through memory takes about as long as this many multiply-adds.
  constexpr double per_element = 2;
  for (const Step& step : network.steps) {
    double work = multiply_adds(network, step);
    for (const ValueId id : step.results)
      work += per_element * element_count(network.stats[id].shape);
    work_.push_back(work);
    weights_.push_back(step.layer                ? step.layer->weights.size()
                       : is_table(network, step) ? network.data(step.operands[0]).size()
                                                 : 0);
  }
}

Cost CostModel::of(const Placement& placement, int step) const {
  const Step& described = network_.steps[step];
  const bool is_float = !placement.is_quantized(step);
  const bool is_narrow =
      placement.is_narrow(step) && (described.layer || placement.step_bits[step] == 8);
  const Fallback& fallback =
      is_float ? constraints_.fallbacks.back() : constraints_.fallbacks.front();
  const int bits =
      described.layer && !is_float ? placement.weight_bits[step] : placement.step_bits[step];
  return {work_[step] * (is_narrow ? 1 : fallback.cost),
          weights_[step] * (is_integer_width(bits) ? divide_up(bits, 8) : 4)};
}

Cost CostModel::of(const Placement& placement) const {
  // Never 0, since costs are compared as ratios.
  Cost sum = {1, 1};
  for (int step = 0; step < std::ssize(work_); ++step) {
    const Cost cost = of(placement, step);
    sum = {sum.time + cost.time, sum.bytes + cost.bytes};
  }
  return sum;
}

}  // namespace skerry::quantization
