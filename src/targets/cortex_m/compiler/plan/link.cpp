// Turns the steps of a schedule, once their buffers are placed, into kernel calls.

#include <map>

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {
namespace {

Argument axis(const char* name, const WindowAxis& s) {
  return argument(name, {s.size, s.out, s.kernel, s.stride, s.dilation, s.pad_begin, s.pad_end});
}

/// The leading arguments of a step over an image. `distance` is the output's address minus the
/// input's, if both are in the arena.
std::vector<Argument> geometry(const Step& step, std::optional<Index> distance) {
  ImageGeometry image = *step.image;
  const Index count = image.out_pixels() * image.filters;
  if (step.kernel == "table") return {argument("count", {count})};
  if (step.kernel == "combine") {
    const Index columns = step.in[1].end - step.in[1].begin;
    return {argument("rows", {count / columns}), argument("columns", {columns})};
  }
  // Treat an image of one column as one line, so that each window is a single run of bytes.
  if (image.x.size * image.x.out * image.x.kernel == 1) std::swap(image.x, image.y);
  const bool backward = distance && *distance > step.window_hazard.low &&
                        *distance < step.in[0].end - step.in[0].begin;
  return {axis("y", image.y), axis("x", image.x),
          argument("pixels", {image.channels, image.in_step, image.filters, image.out_step,
                              backward ? 1 : 0})};
}

}  // namespace

FirmwarePlan link(const StepSchedule& schedule, const Arena& arena) {
  FirmwarePlan plan{.arena_bytes = arena.bytes};
  std::map<int, int> constants;
  const auto pointer = [&](const BufferRef& x) -> Pointer {
    if (!schedule.in_flash(x.buffer))
      return {x.name, -1, arena.buffers[x.buffer].offset + x.offset};
    const auto [entry, is_new] = constants.try_emplace(x.buffer, plan.constants.size());
    if (is_new) plan.constants.push_back(schedule.buffers[x.buffer].constant);
    return {x.name, entry->second, x.offset};
  };
  for (const Step& step : schedule.steps) {
    Call call{step.name, step.label, step.kernel, step.macs, {pointer(step.out)}};
    for (const BufferRef& operand : step.in) call.pointers.push_back(pointer(operand));
    if (step.scratch_bytes)
      call.pointers.push_back({"scratch", -1, arena.scratch[plan.calls.size()].offset});
    if (step.image) {
      const bool overlaps = step.in[0].access == Access::window && call.pointers[1].constant < 0;
      const Index distance = call.pointers[0].offset - call.pointers[1].offset;
      call.arguments = geometry(step, overlaps ? std::optional(distance) : std::nullopt);
    }
    call.arguments.insert(call.arguments.end(), step.arguments.begin(), step.arguments.end());
    plan.calls.push_back(std::move(call));
  }
  const auto placed = [&](const std::vector<StepSchedule::PortBuffer>& list) {
    std::vector<Port> ports;
    for (const auto& [port, buffer] : list)
      ports.emplace_back(port).offset += arena.buffers[buffer].offset;
    return ports;
  };
  plan.inputs = placed(schedule.inputs);
  plan.outputs = placed(schedule.outputs);
  return plan;
}

}  // namespace skerry::cortex_m
