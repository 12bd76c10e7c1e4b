#include "targets/cortex_m/compiler/compiler.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/platform/thread_pool.h"
#include "targets/common/source_model.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {
namespace {

/// Lowers the model with its inputs as they are and with their channels last, and keeps the
/// schedule with fewer steps. That depends on which transposes the passes and views remove, so only
/// trying both can tell.
StepSchedule shortest_schedule(Model model, std::vector<UnsupportedNode>& refusals) {
  // Scalar kernels fold constants to the same bits on every host.
  ThreadPool pool(1);
  const auto cpu_backend = make_cpu_backend(Isa::scalar, pool);
  const Backend& host = *cpu_backend;
  std::optional<Graph> reordered;
  if (has_image_input(model.graph)) reordered = model.graph;

  prepare(model.graph, host);
  StepSchedule schedule = lower(model.graph, model.info, host, refusals);
  const bool copies = std::ranges::count(schedule.steps, "copy", &Step::kernel) > 0;
  if (!reordered || !copies || !refusals.empty()) return schedule;

  prepare_channels_last(*reordered, host);
  std::vector<UnsupportedNode> other_refusals;
  StepSchedule other = lower(*reordered, model.info, host, other_refusals);
  if (other_refusals.empty() && other.steps.size() < schedule.steps.size()) return other;
  return schedule;
}

std::string shortfall_of(const CompiledFirmware& c, const Budget& budget) {
  Strings parts;
  if (budget.ram && c.size.ram() > *budget.ram) {
    const Call* call = c.peak() < 0 ? nullptr : &c.plan.calls[c.peak()];
    const std::string where = call == nullptr ? ""
                                              : format(", with the peak at '{}' ({})",
                                                       printable(call->name), call->label);
    parts.push_back(
        format("{} bytes of RAM are too few: the least that will do is {}{}; allow that "
               "much, or shrink the input or that layer",
               *budget.ram, c.size.ram(), where));
  }
  if (budget.flash && c.size.flash() > *budget.flash) {
    const auto weights_of = [&](const Call& call) { return weight_bytes(c.plan, call); };
    const auto call = std::ranges::max_element(c.plan.calls, {}, weights_of);
    const std::string where = call == c.plan.calls.end()
                                  ? ""
                                  : format(", of which '{}' ({}) takes the most, {}",
                                           printable(call->name), call->label, weights_of(*call));
    parts.push_back(
        format("{} bytes of flash are too few: the least that will do is {}{}; allow "
               "that much, or use fewer or narrower weights",
               *budget.flash, c.size.flash(), where));
  }
  return join(parts, "\n");
}

CompiledFirmware finish(const StepSchedule& whole, const StepSchedule& schedule,
                        const Target& target, FunctionRef<void(FirmwarePlan&)> annotate) {
  CompiledFirmware c = {.arena = place_buffers(schedule, Effort::thorough)};
  c.plan = link(schedule, c.arena);
  c.plan.target = &target;
  annotate(c.plan);
  c.size = footprint_of(c.plan);
  c.extra_macs = schedule.macs() - whole.macs();
  return c;
}

}  // namespace

int CompiledFirmware::peak() const {
  const Ints use = arena.use();
  return use.empty() ? -1 : static_cast<int>(std::ranges::max_element(use) - use.begin());
}

CompiledFirmware compile(Model model, const Target& target, const std::string& name,
                         const Budget& budget, FunctionRef<void(FirmwarePlan&)> annotate) {
  fix_shapes(model);
  std::vector<UnsupportedNode> refusals;
  StepSchedule schedule = shortest_schedule(std::move(model), refusals);
  if (!refusals.empty()) return {std::move(refusals)};

  const Index dead_channels = remove_dead_channels(schedule);
  pack_filters(schedule, target.extension);
  const auto arena = budget.ram ? std::optional(*budget.ram - stack_bytes) : std::nullopt;
  CompiledFirmware c = finish(schedule, with_bands(schedule, arena), target, annotate);
  // Bands save RAM but add steps to flash. Drop them if only flash is limited and it is exceeded.
  if (!budget.ram && budget.flash && c.size.flash() > *budget.flash)
    c = finish(schedule, schedule, target, annotate);
  c.plan.name = name;
  c.dead_channels = dead_channels;
  c.shortfall = shortfall_of(c, budget);
  return c;
}

}  // namespace skerry::cortex_m
