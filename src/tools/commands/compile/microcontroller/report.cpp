#include "tools/commands/compile/microcontroller/report.h"

#include <algorithm>

#include "core/base/text.h"
#include "tools/report/charts/charts.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using cortex_m::CompiledFirmware;
using enum Table::Fit;

constexpr const char* anchor = "step";

void add_summary(Table& table, const CompiledFirmware& c) {
  const Target& target = *c.plan.target;
  table.add({"RAM", format("{}: {} of arena, {} of stack", exact_bytes_text(c.size.ram()),
                           grouped_text(c.size.arena), grouped_text(c.size.stack))},
            Tone::strong);
  table.add({"Flash", format("{}: {} of weights, {} of code{}", exact_bytes_text(c.size.flash()),
                             grouped_text(c.size.constants), grouped_text(c.size.code),
                             target.flags.empty() ? ", as estimated for Thumb-2" : "")},
            Tone::strong);
  Index macs = 0;
  Index float_macs = 0;
  for (const cortex_m::Call& call : c.plan.calls) {
    macs += call.macs;
    if (call.kernel == "float_conv" || call.kernel == "recurrence") float_macs += call.macs;
  }
  Strings work = {grouped_text(macs)};
  if (float_macs > 0)
    work.push_back(percent_text(ratio(float_macs, macs), 0) + " of them in float");
  if (c.dead_channels > 0) work.push_back(format("without {} dead channels", c.dead_channels));
  if (c.extra_macs > 0)
    work.push_back(percent_text(ratio(c.extra_macs, macs - c.extra_macs)) + " more for bands");
  table.add({"MACs", join(work)});
  if (c.peak() >= 0) {
    const cortex_m::Call& call = c.plan.calls[c.peak()];
    table.add({"Peak at", format("{} ({})", call.name, call.label)});
  }
}

Table ports_table(const cortex_m::FirmwarePlan& plan) {
  Table table(
      {{"In the code"}, {"Name", name}, {"Type"}, {"Shape"}, {"Scale", right}, {"Zero", right}});
  for (const bool is_input : {true, false}) {
    for (int i = 0; const cortex_m::Port& port : is_input ? plan.inputs : plan.outputs) {
      const bool is_coded = port.quant.zero_point() != 0 || port.quant.scale() != 1;
      table.add(port_row(format("{}_{}_{}()", plan.name, is_input ? "input" : "output", i++),
                         port.name, sizes_text(port.shape), port.quant, is_coded));
    }
  }
  return table;
}

Table steps_table(const CompiledFirmware& c) {
  Table table({{"Layer", name},
               {"Operator", prose},
               {"Kernel"},
               {"MACs", right},
               {"Weights", right},
               {"Arena", right}});
  const Ints use = c.arena.use();
  for (std::size_t i = 0; const cortex_m::Call& call : c.plan.calls) {
    const Index weights = weight_bytes(c.plan, call);
    table.add({call.name, call.label, call.kernel, call.macs > 0 ? grouped_text(call.macs) : "",
               weights > 0 ? grouped_text(weights) : "", grouped_text(use[i++])});
  }
  return table;
}

Json ports_json(const std::vector<cortex_m::Port>& ports) {
  return mapped(
      ports, [](const auto& port) { return port_json(port.name, port.shape, port.quant, true); });
}

Json sizes_json(const CompiledFirmware& c) {
  Json json = {{"sram_size", c.size.ram()},
               {"flash_size", c.size.flash()},
               {"arena_bytes", c.size.arena},
               {"stack_bytes", c.size.stack},
               {"weight_bytes", c.size.constants},
               {"code_bytes", c.size.code},
               {"dead_channels", c.dead_channels},
               {"band_macs", c.extra_macs},
               {"inputs", ports_json(c.plan.inputs)},
               {"outputs", ports_json(c.plan.outputs)},
               {"layers", Json::array()}};
  const Ints use = c.arena.use();
  for (std::size_t i = 0; const cortex_m::Call& call : c.plan.calls) {
    Json layer = json_of(call);
    layer["weight_bytes"] = weight_bytes(c.plan, call);
    layer["arena_bytes"] = use[i++];
    json["layers"].push_back(std::move(layer));
  }
  return json;
}

/// Draws the arena, with steps running to the right and addresses upward. Each block is a
/// rectangle.
Markup arena_chart(const CompiledFirmware& c) {
  const auto steps = static_cast<double>(c.plan.calls.size());
  Index unit = 16;
  while (c.arena.bytes > 6 * unit) unit *= 2;
  Axis axis = {.high = static_cast<double>(c.arena.bytes)};
  for (Index bytes = 0; bytes <= c.arena.bytes; bytes += unit) axis.ticks.push_back(bytes);
  Markup blocks;
  const auto draw = [&](const cortex_m::Arena::Block& block, bool is_scratch) {
    if (block.bytes == 0) return;
    const bool is_end = block.first < 0 || block.last >= steps;
    const int first = std::max(block.first, 0);
    const double end = std::clamp<double>(block.last + 1, first + 1, steps);
    const std::string what = block.first < 0 ? "An input"
                                             : format("{} of {}", is_scratch ? "Scratch" : "Output",
                                                      c.plan.calls[first].name);
    blocks += markup(R"(<a class="{}" href="#{}" title="{}: {} bytes at {}" )"
                     R"(style="left:{:.2f}%;width:{:.2f}%;bottom:{:.2f}%;height:{:.2f}%"></a>)",
                     class_of(is_scratch ? Ink::hot
                              : is_end   ? Ink::second
                                         : Ink::main),
                     row_id(anchor, first), what, grouped_text(block.bytes),
                     grouped_text(block.offset), 100 * first / steps, 100 * (end - first) / steps,
                     axis.percent(block.offset), axis.percent(block.bytes));
  };
  for (const auto& block : c.arena.buffers) draw(block, false);
  for (const auto& block : c.arena.scratch) draw(block, true);
  const auto address = [&](double bytes) {
    return unit < 1024 ? format("{:.0f} B", bytes) : format("{:.0f} KiB", bytes / 1024);
  };
  const Legend legend = {
      {Ink::second, "inputs and outputs"}, {Ink::main, "between layers"}, {Ink::hot, "scratch"}};
  return ChartFrame{
      "Addresses in use, step by step", legend, axis, address, "first step", "last step"}
      .html("blocks", blocks);
}

void add_plan(Page& page, const CompiledFirmware& c) {
  if (c.plan.calls.empty()) return;
  page.add_heading("Arena",
                   "Where two blocks overlap, a layer writes over input that it is done with.");
  page.add(arena_chart(c));
  page.add_heading("Steps", "Weights and the arena are in bytes.");
  TableExtras extras{.bars_after = "Arena", .anchor = anchor};
  for (const Index bytes : c.arena.use()) extras.bars.push_back(static_cast<double>(bytes));
  page.add(html_table(steps_table(c), extras));
}

}  // namespace

TargetReport firmware_report(const CompiledFirmware& firmware, FirmwareListing listing) {
  TargetReport report(*firmware.plan.target);
  report.ram_bytes = firmware.size.ram();
  report.flash_bytes = firmware.size.flash();
  report.json = sizes_json(firmware);
  const bool lists_ports = listing == FirmwareListing::ports;
  report.tables = {lists_ports ? ports_table(firmware.plan) : steps_table(firmware)};
  add_summary(report.summary, firmware);
  report.figures = {{"RAM", kibibytes_text(report.ram_bytes), "with inputs and stack"},
                    {"Flash", kibibytes_text(report.flash_bytes), "weights and code"},
                    {"Steps", grouped_text(std::ssize(firmware.plan.calls)), "after fusion"}};
  report.add_sections = [firmware, lists_ports](Page& page) {
    if (lists_ports) page.add(html_table(ports_table(firmware.plan)));
    add_plan(page, firmware);
  };
  return report;
}

Json json_of(const cortex_m::Call& call) {
  return {{"name", call.name}, {"op", call.label}, {"kernel", call.kernel}, {"macs", call.macs}};
}

std::string exact_bytes_text(Index bytes) {
  return format("{} bytes ({})", grouped_text(bytes), kibibytes_text(bytes));
}

}  // namespace skerry
