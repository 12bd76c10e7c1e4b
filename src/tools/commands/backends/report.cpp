#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/backends/command.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

Strings precisions_of(const BackendStatus& backend) {
  if (!backend.usable) return {};
  Strings names = {std::string(name_of(Precision::f32))};
  for (const Precision each : backend.precisions) {
    if (each != Precision::f32) names.emplace_back(name_of(each));
  }
  return names;
}

bool is_real_gpu(const BackendStatus& backend) {
  return backend.name != "cpu" && backend.usable && !backend.is_software;
}

}  // namespace

void write_text(const BackendsResult& result, const Style& style, Sink out) {
  Table table({{"Back end"},
               {"Device", Table::Fit::prose},
               {"Usable"},
               {"Memory", Table::Fit::right},
               {"Precisions"}});
  std::string notes;
  for (const BackendStatus& backend : result.backends) {
    const bool has_memory = backend.memory_bytes > 0 && !backend.is_software;
    table.add({backend.name, backend.device.empty() ? "none" : backend.device,
               backend.usable ? backend.is_software ? "emulated" : "yes" : "no",
               has_memory ? bytes_text(backend.memory_bytes) : "", join(precisions_of(backend))},
              backend.usable ? Tone::plain : Tone::faint);
    const std::string reason = backend.usable && backend.is_software
                                   ? "a software driver, which only `--backend vulkan` takes"
                                   : backend.reason;
    if (reason.empty()) continue;
    notes += style.line(format("{}{}{}: {}", backend.name, backend.device.empty() ? "" : ", ",
                               backend.device, reason));
  }
  const bool has_gpu = std::ranges::any_of(result.backends, is_real_gpu);
  out(table.text(style) + "\n" + notes +
      style.line(has_gpu ? "`--backend gpu` and `auto` take the first real GPU that is usable."
                         : "No real GPU is usable, so `--backend auto` takes the CPU.",
                 Tone::strong));
}

void write_json(const BackendsResult& result, Sink out) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json;
  for (const BackendStatus& backend : result.backends) {
    json["backends"].push_back(
        {{"name", backend.name},
         {"device", or_null(backend.device)},
         {"usable", backend.usable},
         {"reason", or_null(backend.reason)},
         {"emulated", backend.is_software},
         {"memory_bytes", backend.memory_bytes > 0 ? Json(backend.memory_bytes) : Json()},
         {"precisions", precisions_of(backend)}});
  }
  write(json, out);
}

}  // namespace skerry
