// Reorders the weights of int8 layers, so that each kernel's inner loop reads them in sequence.

#include <numeric>

#include "targets/cortex_m/compiler/plan/schedule.h"
#include "targets/cortex_m/kernels/layers/layer.h"

namespace skerry::cortex_m {
namespace {

/// The DSP extension multiplies two int16 pairs at once, and has registers for four sums. Helium
/// multiplies 16 bytes, or 8 int16.
sk_packing packing_for(const std::string& kernel, Extension extension) {
  const bool dsp = extension == Extension::dsp;
  const bool helium = extension == Extension::helium;
  if (kernel == "depthwise") return {dsp ? 4 : helium ? 8 : 1, dsp ? 2 : 1, 0, 1};
  if (kernel == "dense") return {4, helium ? 16 : 4, 0, 1};
  return {dsp ? 2 : 1, helium ? 16 : 4, 0, dsp ? 2 : helium ? 4 : 1};
}

template <class T>
Tensor ordered(const Int8Filters& filters, const sk_packing& p) {
  std::vector<T> all(round_up(std::ssize(filters.weights), p.group) * p.depth);
  for (Index f = 0; f < std::ssize(filters.weights); ++f) {
    T* first = all.data() + (f - f % p.group) * p.depth + f % p.group * p.run;
    for (Index i = 0; const std::int8_t weight : filters.weights[f]) {
      first[(i - i % p.run) * p.group + i % p.run] = static_cast<T>(int{weight});
      ++i;
    }
  }
  return Tensor::of({std::ssize(all)}, all);
}

Tensor scaling_of(const Int8Filters& filters, Index group) {
  std::vector<std::int32_t> pairs(2 * round_up(std::ssize(filters.weights), group));
  for (std::size_t f = 0; f < filters.weights.size(); ++f) {
    const Index sum =
        std::accumulate(filters.weights[f].begin(), filters.weights[f].end(), Index{});
    pairs[2 * f] = static_cast<std::int32_t>(filters.biases[f] - filters.in_zero * sum);
    pairs[2 * f + 1] = static_cast<std::int32_t>(filters.multipliers[f]);
  }
  return Tensor::of({std::ssize(pairs)}, pairs);
}

void pack(StepSchedule& schedule, Step& step, Extension extension) {
  const Int8Filters& filters = *step.filters;
  ImageGeometry& image = *step.image;
  const Index depth = std::ssize(filters.weights[0]);
  sk_packing p = packing_for(step.kernel, extension);
  p.depth = static_cast<std::int32_t>(round_up(depth, p.run));
  const bool is_depthwise = step.kernel == "depthwise";
  const bool gathers = image.taps() * image.y.stride * image.x.stride > 1 || image.is_padded();

  step.in.push_back(schedule.add_constant("weights", is_depthwise
                                                         ? ordered<std::int16_t>(filters, p)
                                                         : ordered<std::int8_t>(filters, p)));
  step.in.push_back(schedule.add_constant("scaling", scaling_of(filters, p.group)));
  step.arguments = {argument("in_zero", {filters.in_zero}),
                    argument("out_zero", {filters.out_zero}),
                    argument("packing", {p.group, p.run, p.depth, p.block}),
                    argument("gathers", {gathers ? 1 : 0})};
  const Index widened = p.group == 2 ? 4 * p.depth : 0;
  const Index patches = gathers ? p.block * p.depth + spare_bytes : 0;
  step.scratch_bytes = is_depthwise ? 4 * p.depth + image.channels : widened + patches;
  step.macs = image.out_pixels() * image.filters * depth;
  image.block = p.block;
  step.filters = nullptr;
  step.measure();
}

}  // namespace

void pack_filters(StepSchedule& schedule, Extension extension) {
  for (Step& step : schedule.steps) {
    if (step.filters) pack(schedule, step, extension);
  }
}

}  // namespace skerry::cortex_m
