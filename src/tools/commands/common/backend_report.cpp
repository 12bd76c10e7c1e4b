#include <algorithm>

#include "tools/commands/common/report.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// A row for each operator and reason, with the most multiply-adds first.
Table fallbacks_table(const Placement& placement) {
  struct Group {
    const StepProfile* first;
    Index steps = 0;
    Index macs = 0;
  };
  std::vector<Group> groups;
  for (const StepProfile& step : placement.fallbacks) {
    auto group = std::ranges::find_if(groups, [&](const Group& known) {
      return known.first->op == step.op && known.first->fallback == step.fallback;
    });
    if (group == groups.end()) group = groups.insert(group, {&step});
    ++group->steps;
    group->macs += step.macs - step.device_macs;
  }
  std::ranges::sort(groups, {}, [](const Group& g) { return std::pair(-g.macs, g.first); });

  using enum Table::Fit;
  Table table({{"On the CPU"}, {"Steps", right}, {"MACs", right}, {"First", name}, {"Why", prose}});
  for (const auto& [first, steps, macs] : groups) {
    table.add({first->op, grouped_text(steps),
               macs > 0 ? percent_text(ratio(macs, placement.macs)) : "", first->name,
               first->fallback});
  }
  return table;
}

}  // namespace

ChosenBackend open_backend(const BackendChoice& choice, Progress& progress,
                           const std::filesystem::path& model) {
  ChosenBackend backend = open_backend(choice, model);
  if (backend.device) {
    progress.note("computing on " + gpu_text(backend));
  } else if (choice.name != "cpu") {
    progress.note(is_folder(model)
                      ? "computing on the CPU, which emulates a compiled folder"
                      : "computing on the CPU, since no GPU is usable; `skerry backends` says why");
  }
  if (!backend.warning.empty()) progress.warn(backend.warning);
  return backend;
}

std::string gpu_text(const ChosenBackend& backend) {
  const BackendStatus& gpu = backend.status;
  return format("{}, {}, {}{}", gpu.device, gpu.name, name_of(backend.precision),
                gpu.is_software ? ", emulated by the CPU" : "");
}

Json backend_json(const ChosenBackend& backend) {
  const BackendStatus& gpu = backend.status;
  Json json = {{"backend", gpu.name}, {"gpu", nullptr}, {"precision", name_of(backend.precision)}};
  if (backend.device) json["gpu"] = {{"name", gpu.device}, {"emulated", gpu.is_software}};
  return json;
}

Placement placement_of(std::span<const StepProfile> steps) {
  Placement placement = {.gpu_mac_share = device_mac_share(steps)};
  for (const StepProfile& step : steps) {
    placement.macs += step.macs;
    if (!step.fallback.empty()) placement.fallbacks.push_back(step);
  }
  return placement;
}

std::string Placement::share_text() const {
  // A share that is rounded must not claim all of them.
  return gpu_mac_share == 1 ? "100%" : percent_text(std::min(gpu_mac_share, 0.999));
}

std::string Placement::fallbacks_text() const {
  if (fallbacks.empty()) return "no step falls back to the CPU";
  return format("{} back to the CPU", fallbacks.size() == 1
                                          ? "1 step falls"
                                          : counted(std::ssize(fallbacks), "step") + " fall");
}

std::string Placement::summary() const {
  return macs > 0 ? format("{} of the MACs; {}", share_text(), fallbacks_text()) : fallbacks_text();
}

std::string Placement::text(const Style& style) const {
  // A reason may not lose its end, so the terminal wraps it.
  return fallbacks.empty() ? "" : fallbacks_table(*this).text({.colour = style.colour});
}

Json Placement::json() const {
  const auto entry = [](const StepProfile& step) -> Json {
    return {{"name", step.name},
            {"op", step.op},
            {"macs", step.macs - step.device_macs},
            {"reason", step.fallback}};
  };
  return {{"gpu_mac_share", gpu_mac_share}, {"fallbacks", mapped(fallbacks, entry)}};
}

void Placement::add_section(Page& page) const {
  if (fallbacks.empty()) return;
  page.add_heading("Fallbacks",
                   "The CPU runs these steps. The GPU waits for it, and their tensors are copied.");
  page.add(html_table(fallbacks_table(*this)));
}

}  // namespace skerry
