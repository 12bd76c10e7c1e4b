#include "quantize/place/exclusions.h"

#include <algorithm>

#include "core/base/patterns.h"
#include "core/base/text.h"

namespace skerry::quantization {
namespace {

/// The name of the output that is likely the next value of input `position`. It must be marked in
/// `free`, and is unmarked there.
std::optional<std::string> take_next_state(const Network& network, const ModelInfo& info,
                                           std::size_t position, std::vector<bool>& free) {
  const Shape& shape = network.stats[network.graph.inputs[position]].shape;
  Strings fitting;
  for (std::size_t i = 0; i < free.size(); ++i) {
    const TensorStats& output = network.stats[network.graph.outputs[i]];
    if (free[i] && output.count > 0 && output.shape == shape)
      fitting.push_back(info.outputs[i].name);
  }
  if (fitting.empty()) return {};
  std::string name = nearest_name(info.inputs[position].name, fitting);
  free[std::ranges::find(info.outputs, name, &ValueInfo::name) - info.outputs.begin()] = false;
  return name;
}

}  // namespace

void check_zero_inputs(const Job& job, const Network& network, const ModelInfo& info,
                       const Selection& selection, Exclusions& exclusions) {
  const ValueIds& inputs = network.graph.inputs;
  const auto is_zero = [&](ValueId id) {
    return network.stats[id].count > 0 && network.stats[id].range.width() == 0 &&
           !selection.denied[id];
  };
  const bool all_are_zero = std::ranges::all_of(inputs, is_zero);
  std::vector<bool> free(info.outputs.size(), true);
  Strings states;
  std::string flags;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_zero(inputs[i])) continue;
    const std::string name = printable(info.inputs[i].name);
    const auto next = all_are_zero ? std::nullopt : take_next_state(network, info, i, free);
    if (next) {
      states.push_back(name);
      flags += format(" --state {}={}", name, printable(*next));
      continue;
    }
    job.progress.warn(
        format("the input '{}' is all zeros in every sample; calibrate on samples like those that "
               "the model will get",
               name));
    if (!job.settings.guards()) continue;
    if (all_are_zero) exclusions.lacks_range.assign(network.steps.size(), true);
    exclusions.lacks_range[network.producer[inputs[i]]] = true;
  }
  require(states.empty(),
          "'{0}' is all zeros in every sample, and looks like the state of a stream, whose real "
          "values would overflow the ranges. Give the frames of a recording in order, and{1}; or "
          "give each sample the state that it met. If it really is always zero, add --deny-nodes "
          "{2}",
          join(states, "', '"), flags, join(states, ","));
}

}  // namespace skerry::quantization
