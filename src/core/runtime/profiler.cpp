#include "core/runtime/profiler.h"

#include <algorithm>

namespace skerry {

double device_mac_share(std::span<const StepProfile> steps) {
  double all = 0;
  double on_device = 0;
  for (const StepProfile& step : steps) {
    all += static_cast<double>(step.macs);
    on_device += static_cast<double>(step.device_macs);
  }
  return all > 0 ? on_device / all : 0;
}

Profiler::Profiler(const Graph& graph) : graph_(graph), step_of_(graph.values.size(), -1) {}

void Profiler::add(const Plan& plan, std::span<const double> seconds) {
  profile.arena_bytes = std::max<std::size_t>(profile.arena_bytes, plan.arena_bytes);
  std::size_t next = 0;
  const auto take = [&] {
    const Plan::Step& step = plan.steps[next];
    const double time = seconds.empty() ? 0 : seconds[next];
    ++next;
    return StepProfile{.op = "Copy",
                       .kernel = std::string(step.needs.kernel),
                       .output_shape = step.output_shape,
                       .macs = step.needs.macs,
                       .bytes = step.bytes,
                       .seconds = time,
                       .device = std::string(plan.device != nullptr ? plan.device->name() : ""),
                       .device_macs = plan.device != nullptr ? step.needs.macs : 0};
  };
  for (int i = plan.begin; i < plan.end; ++i) {
    const Node& node = graph_.nodes[i];
    if (next < plan.steps.size() && plan.steps[next].node == i) {
      add(node, take());
    } else if (node.input(0) != no_value) {
      step_of_[node.output()] = step_of_[node.input(0)];
    }
  }
  while (next < plan.steps.size()) profile.steps.push_back(take());
}

void Profiler::add(const Node& node, const Tensors& inputs, const Tensors& outputs,
                   StepProfile step) {
  step.output_shape = outputs[0].shape();
  if (node.backend != nullptr) step.fallback = "its shapes depend on values that the device has";
  for (const Tensors* tensors : {&inputs, &outputs}) {
    for (const Tensor& tensor : *tensors) step.bytes += static_cast<Index>(tensor.byte_size());
  }
  add(node, std::move(step));
}

void Profiler::add_to(StepProfile& outer) const {
  for (const StepProfile& step : profile.steps) {
    outer.macs += step.macs;
    outer.device_macs += step.device_macs;
    if (!step.device.empty()) outer.device = step.device;
    if (step.macs > step.device_macs) outer.fallback = step.fallback;
  }
}

void Profiler::add(const Node& node, StepProfile step) {
  step.name = node.name;
  step.op = label_of(node);
  if (step.device.empty() && step.fallback.empty()) step.fallback = node.fallback;
  for (const ValueId id : node.inputs) {
    const int source = id == no_value ? -1 : step_of_[id];
    if (source >= 0 && std::ranges::count(step.reads, source) == 0) step.reads.push_back(source);
  }
  for (const ValueId id : node.outputs) step_of_[id] = static_cast<int>(profile.steps.size());
  profile.steps.push_back(std::move(step));
}

}  // namespace skerry
