#include "tools/commands/bench/command.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/common/report.h"
#include "tools/commands/compile/microcontroller/report.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

constexpr const char* instructions_remark =
    "These are instructions under QEMU, which models no pipeline or wait states: not cycles, and "
    "not time.";

Table steps_table(const QemuResult& result) {
  Table table({{"Layer", name},
               {"Operator", prose},
               {"Kernel"},
               {"Instructions", right},
               {"Share", right},
               {"A MAC", right}});
  for (const auto& [call, count] : result.steps) {
    table.add({call.name, call.label, call.kernel, grouped_text(count),
               percent_text(ratio(count, result.instructions)),
               call.macs > 0 ? format("{:.2f}", ratio(count, call.macs)) : ""});
  }
  return table;
}

}  // namespace

QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress) {
  const ChosenBackend backend = open_backend(options.backend, progress, options.model);
  const CommandModel opened(options, backend, Device::qemu);
  const auto& model = dynamic_cast<const qemu::QemuModel&>(*opened.unguarded());
  std::vector<InputShape> shapes;
  const Tensors inputs = inputs_for(model.info(), options, shapes, progress);
  QemuResult result = {model.measure(inputs), options.model, &model.target(), std::move(shapes)};
  opened.guard.add(inputs);
  return result;
}

void write_text(const QemuResult& result, const Style& style, Sink out) {
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  table.add({"Device", format("{} on QEMU's {}", result.target->name, result.machine)});
  table.add({"Instructions", grouped_text(result.instructions)}, Tone::strong);
  table.add({"RAM", format("{}, with {} of stack", exact_bytes_text(result.ram_bytes),
                           result.stack_bytes)});
  table.add({"Flash", exact_bytes_text(result.flash_bytes)});
  out(format("{}\n{}{}\n", steps_table(result).text(style), table.text(style),
             style.paint(instructions_remark, Tone::faint)));
}

void write_json(const QemuResult& result, Sink out) {
  Json json = {{"device", "qemu"},
               {"target", result.target->name},
               {"machine", result.machine},
               {"inputs", mapped(result.inputs, input_json)},
               {"instructions", result.instructions},
               {"peak_memory_bytes", result.ram_bytes},
               {"stack_bytes", result.stack_bytes},
               {"flash_bytes", result.flash_bytes},
               {"profile", {{"layers", Json::array()}}}};

  for (const auto& [call, count] : result.steps) {
    Json layer = json_of(call);
    layer["instructions"] = count;
    json["profile"]["layers"].push_back(std::move(layer));
  }
  write(json, out);
}

void write_page(const QemuResult& result, Page& page) {
  page.set_title(format("Benchmark of {} under QEMU", result.target->name), result.path);
  page.add(
      figures({{"Instructions", grouped_text(result.instructions), format("on {}", result.machine)},
               {"RAM", kibibytes_text(result.ram_bytes),
                format("with {} bytes of stack", result.stack_bytes)},
               {"Flash", kibibytes_text(result.flash_bytes), "of the linked firmware"}}));
  page.add_heading("Steps", instructions_remark);
  page.add(steps_markup(result));
}

Markup steps_markup(const QemuResult& result) {
  TableExtras extras{.bars_after = "Share"};
  for (const auto& [call, count] : result.steps) extras.bars.push_back(static_cast<double>(count));
  return html_table(steps_table(result), extras);
}

}  // namespace skerry
