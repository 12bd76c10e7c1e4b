#include <array>

#include "core/base/text.h"
#include "tools/commands/demo/result.h"
#include "tools/report/json.h"

namespace skerry {

void write_json(const DemoResult& result, Sink out) {
  constexpr std::array keys = {"float", "int8", "emulated", "qemu"};
  Json json = {{"output", result.output.string()}, {"report", result.report.string()}};
  for (const DemoStage& stage : result.stages) {
    Json& entry = json["stages"][keys[static_cast<int>(stage.kind)]];
    entry = {{"samples", stage.samples}, {"top1", stage.accuracy()}};
    entry[stage.ram_bytes ? "flash_bytes" : "file_bytes"] = stage.bytes;
    if (stage.ram_bytes) entry["ram_bytes"] = *stage.ram_bytes;
    if (stage.host_seconds) entry["host_ms"] = milliseconds(*stage.host_seconds);
    if (stage.instructions) entry["instructions"] = *stage.instructions;
  }
  json["stages"]["qemu"]["same_as_emulated"] = result.same_as_emulated;
  for (const Strings& words : result.commands)
    json["commands"].push_back("skerry " + join(words, " "));
  write(json, out);
}

}  // namespace skerry
