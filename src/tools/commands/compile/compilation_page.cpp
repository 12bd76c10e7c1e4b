// The pages of `compile`, `inspect --target` and `bench --device qemu`.

#include <algorithm>

#include "tools/commands/compile/compilation.h"
#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

constexpr const char* anchor = "step";

/// Steps run to the right and addresses upward. Each block is a rectangle.
Markup arena_chart(const cortex_m::CompiledFirmware& c) {
  const auto steps = static_cast<double>(c.plan.calls.size());
  const auto percent = [&](Index bytes) {
    return 100 * static_cast<double>(bytes) / static_cast<double>(c.arena.bytes);
  };
  Markup blocks;
  Index unit = 16;
  while (c.arena.bytes > 6 * unit) unit *= 2;
  for (Index bytes = 0; bytes <= c.arena.bytes; bytes += unit) {
    blocks += markup(R"(<p style="bottom:{:.2f}%"><span>{}</span></p>)", percent(bytes),
                     unit < 1024 ? format("{} B", bytes) : format("{} KiB", bytes / 1024));
  }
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
                     is_scratch ? "hot"
                     : is_end   ? "second"
                                : "main",
                     row_id(anchor, first), what, grouped_text(block.bytes),
                     grouped_text(block.offset), 100 * first / steps, 100 * (end - first) / steps,
                     percent(block.offset), percent(block.bytes));
  };
  for (const auto& block : c.arena.buffers) draw(block, false);
  for (const auto& block : c.arena.scratch) draw(block, true);
  return markup(
      R"(<figure class="card chart"><figcaption><b>Addresses in use, step by step</b>)"
      R"(<span><i class="second"></i>inputs and outputs</span><span><i class="main"></i>between )"
      R"(layers</span><span><i class="hot"></i>scratch</span></figcaption>)"
      R"(<div class="columns blocks">{}</div>)"
      R"(<div class="ends"><span>first step</span><span>last step</span></div></figure>)",
      blocks);
}

void add_plan(Page& page, const cortex_m::CompiledFirmware& c) {
  if (c.plan.calls.empty()) return;
  page.add_heading("Arena");
  page.add(note("Where two blocks overlap, a layer writes over input that it is done with."));
  page.add(arena_chart(c));
  page.add_heading("Steps");
  page.add(note("Weights and the arena are in bytes."));
  TableExtras extras{.bars_after = "Arena", .anchor = anchor};
  for (const Index bytes : c.arena.use()) extras.bars.push_back(static_cast<double>(bytes));
  page.add(html_table(steps_table(c), extras));
}

}  // namespace

void write_page(const CompileResult& result, Page& page) {
  const cortex_m::CompiledFirmware& c = result.compiled;
  page.set_title(format("Compiled for {}", c.plan.target->name),
                 result.path.empty() ? result.output : result.path);
  std::vector<Figure> row = {{"RAM", kibibytes_text(c.size.ram()), "with inputs and stack"},
                             {"Flash", kibibytes_text(c.size.flash()), "weights and code"},
                             {"Steps", grouped_text(std::ssize(c.plan.calls)), "after fusion"}};
  const auto& findings = result.findings;
  if (findings && !findings->outputs.empty()) row.push_back(noise_figure(findings->outputs));
  if (findings && findings->quantized_accuracy && findings->float_accuracy) {
    row.push_back({"Accuracy", percent_text(*findings->quantized_accuracy, 2),
                   percent_text(*findings->float_accuracy, 2) + " in float"});
  }
  add_verdict(page, verdict_of(findings));
  page.add(figures(row));
  page.add(html_table(summary_table(c)));
  page.add(html_table(ports_table(c.plan)));
  add_plan(page, c);
}

void write_page(const FitResult& result, Page& page) {
  write_page(result.model, page);
  page.add_heading(format("On {}", result.target->name));
  const cortex_m::CompiledFirmware& c = result.compiled;
  if (!result.runs()) {
    return page.add(c.refusals.empty() ? note(result.problem, Tone::warning)
                                       : html_table(refusals_table(c.refusals)));
  }
  if (result.from_made_up_samples) page.add(note(made_up_remark));
  if (!c.shortfall.empty()) page.add(note(c.shortfall, Tone::warning));
  page.add(html_table(summary_table(c)));
  add_plan(page, c);
}

void write_page(const QemuResult& result, Page& page) {
  page.set_title(format("Benchmark of {} under QEMU", result.target->name), result.path);
  page.add(figures({{"Instructions", grouped_text(result.instructions), "on " + result.machine},
                    {"RAM", kibibytes_text(result.ram_bytes),
                     format("with {} bytes of stack", result.stack_bytes)},
                    {"Flash", kibibytes_text(result.flash_bytes), "of the linked firmware"}}));
  page.add_heading("Steps");
  page.add(note(instructions_remark));
  TableExtras extras{.bars_after = "Share"};
  for (const auto& [call, count] : result.steps) extras.bars.push_back(static_cast<double>(count));
  page.add(html_table(steps_table(result), extras));
}

}  // namespace skerry
