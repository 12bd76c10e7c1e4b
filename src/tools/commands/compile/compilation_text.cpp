// What `compile`, `targets`, `inspect --target` and `bench --device qemu` print.

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/text.h"
#include "tools/commands/common/model_report.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

std::string exact_text(Index bytes) {
  return format("{} bytes ({})", grouped_text(bytes), kibibytes_text(bytes));
}

}  // namespace

std::string kibibytes_text(Index bytes) { return format("{:.1f} KiB", ratio(bytes, 1024)); }

Table summary_table(const cortex_m::CompiledFirmware& c) {
  Table table({{"", left}, {"", prose}});
  const Target& target = *c.plan.target;
  table.add({"Target", format("{}: {}", target.name, target.summary)});
  table.add({"RAM", format("{}: {} of arena, {} of stack", exact_text(c.size.ram()),
                           grouped_text(c.size.arena), grouped_text(c.size.stack))},
            Tone::strong);
  table.add({"Flash", format("{}: {} of weights, {} of code{}", exact_text(c.size.flash()),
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
  return table;
}

Table ports_table(const cortex_m::FirmwarePlan& plan) {
  Table table(
      {{"In the code"}, {"Name", name}, {"Type"}, {"Shape"}, {"Scale", right}, {"Zero", right}});
  for (const bool is_input : {true, false}) {
    for (int i = 0; const cortex_m::Port& port : is_input ? plan.inputs : plan.outputs) {
      const bool is_coded = port.quant.zero_point() != 0 || port.quant.scale() != 1;
      table.add({format("{}_{}_{}()", plan.name, is_input ? "input" : "output", i++), port.name,
                 std::string(name_of(port.quant.dtype)), sizes_text(port.shape),
                 is_coded ? format("{:.6g}", port.quant.scale()) : "",
                 is_coded ? std::to_string(port.quant.zero_point()) : ""});
    }
  }
  return table;
}

Table steps_table(const cortex_m::CompiledFirmware& c) {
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

Table refusals_table(const std::vector<UnsupportedNode>& refusals) {
  Table table({{"Does not run", name}, {"Operator"}, {"Why"}});
  for (const auto& [node, op, reason] : refusals) table.add({node, op, reason});
  return table;
}

void write_text(const CompileResult& result, const Style& style, Sink out) {
  Table table = summary_table(result.compiled);
  if (result.findings && !result.findings->outputs.empty()) {
    table.add({"Quantized", format("on {}, with a signal to noise of {}",
                                   counted(result.findings->samples, "sample"),
                                   noise_figure(result.findings->outputs).value)});
  }
  if (result.findings && result.findings->quantized_accuracy) {
    table.add({"Accuracy",
               format("{}, and {} in float", percent_text(*result.findings->quantized_accuracy),
                      percent_text(result.findings->float_accuracy.value_or(0)))});
  }
  out(verdict_text(verdict_of(result.findings), style));
  out(format("{}\n{}\n{}\n", ports_table(result.compiled.plan).text(style), table.text(style),
             style.paint(format("Wrote '{}'", (result.output / "build").string()))));
}

void write_text(const FitResult& result, const Style& style, Sink out) {
  write_text(result.model, style, out);
  const cortex_m::CompiledFirmware& c = result.compiled;
  if (!result.runs()) {
    out(format("\n{} {}\n",
               style.paint(format("It does not run on {}.", result.target->name), Tone::warning),
               printable(result.problem, Newlines::keep)));
    if (!c.refusals.empty()) out(refusals_table(c.refusals).text(style));
    return;
  }
  out(format("\n{}\n{}", steps_table(c).text(style), summary_table(c).text(style)));
  if (result.from_made_up_samples) out(style.paint(made_up_remark, Tone::faint) + "\n");
  if (!c.shortfall.empty())
    out(format("{} {}\n", style.paint("It does not fit:", Tone::warning), c.shortfall));
}

void write_text(const QemuResult& result, const Style& style, Sink out) {
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  table.add({"Device", format("{} on QEMU's {}", result.target->name, result.machine)});
  table.add({"Instructions", grouped_text(result.instructions)}, Tone::strong);
  table.add(
      {"RAM", format("{}, with {} of stack", exact_text(result.ram_bytes), result.stack_bytes)});
  table.add({"Flash", exact_text(result.flash_bytes)});
  out(format("{}\n{}{}\n", steps_table(result).text(style), table.text(style),
             style.paint(instructions_remark, Tone::faint)));
}

void write_text(const TargetsResult& /*result*/, const Style& style, Sink out) {
  Table table({{"Target"}, {"Also"}, {"For", prose}, {"Produces"}});
  for (const Target& t : targets())
    table.add({std::string(t.name), std::string(t.alias), std::string(t.summary),
               std::string(t.produces)});
  out(table.text(style));
}

}  // namespace skerry
