// The pages of `compile`, `inspect --target` and `bench` for an accelerator.

#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/compile/offload/offload_tables.h"
#include "tools/commands/quantize/findings.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

using offload::Analysis;

constexpr const char* anchor = "step";

std::vector<Figure> figures_of(const Analysis& analysis) {
  const Index subgraphs = offloaded_subgraphs(analysis);
  std::vector<Figure> row = {{"Offloaded", percent_text(analysis.offloaded_share()),
                              format("of {}, in {}", macs_of(analysis) > 0 ? "MACs" : "layers",
                                     counted(subgraphs, "subgraph"))}};
  const std::optional<Estimate> estimate = estimate_of(analysis);
  if (!estimate) return row;
  const std::optional<Index> batch = estimate->batch;
  row.push_back({!batch       ? "Time per run"
                 : batch == 1 ? "Time per image"
                              : "Time for " + run_text(*estimate),
                 time_text(estimate->total.seconds),
                 format("estimated; {} in copies", time_text(estimate->copy_seconds))});
  if (const auto rate = estimate->frames_per_second)
    row.push_back({batch ? "Frames a second" : "Runs a second",
                   format("{:.{}f}", *rate, *rate < 100 ? 1 : 0), "estimated"});
  row.push_back({"DDR read", megabytes_text(estimate->total.ddr_read),
                 format("estimated; {} written", megabytes_text(estimate->total.ddr_written))});
  return row;
}

void add_caveats(Page& page, const Target& target, const Analysis& analysis) {
  page.add(note(join(caveats(target, analysis), " ")));
}

/// Or why there is none. `stem` names the same picture in a compiled folder.
Markup picture(const Diagram& diagram, std::string_view stem) {
  try {
    return html_diagram(diagram);
  } catch (const Error& error) {
    return note(format("It is not drawn, since {}. A compiled folder has it as {}.dot; to draw "
                       "that, install Graphviz and run `dot -Tsvg -O` on it.",
                       excerpt(error.what(), 200, Keep::start), stem),
                Tone::warning);
  }
}

void add_subgraph_pictures(Page& page, const Analysis& analysis) {
  for (int i = 0; i < std::ssize(analysis.subgraphs); ++i) {
    page.add(markup("<details><summary>{}</summary>\n{}</details>\n", subgraph_title(analysis, i),
                    picture(subgraph_diagram(analysis, i, anchor), format("subgraph_{}", i))));
  }
}

void add_split(Page& page, const Analysis& analysis, const offload::HostTimes* host) {
  if (analysis.layers.empty()) return;
  if (const std::vector<Fallback> fallbacks = fallbacks_of(analysis); !fallbacks.empty()) {
    page.add_heading("Fallbacks");
    page.add(html_table(fallbacks_table(fallbacks, Table::Fit::prose)));
  }
  if (!analysis.rewrites.empty()) {
    page.add_heading("Rewrites");
    page.add(html_table(rewrites_table(analysis)));
  }

  page.add_heading("Subgraphs");
  TableExtras times{.bars_after = "Est. time"};
  for (const auto& part : analysis.subgraphs) times.bars.push_back(part.cost.seconds);
  page.add(html_table(subgraphs_table(analysis, host), times));
  if (offloaded_subgraphs(analysis) > 0) {
    page.add(
        note("What the offloaded subgraphs take and give. An integer n stands for "
             "(n - zero) × scale."));
    page.add(html_table(ports_table(analysis)));
  }
  add_subgraph_pictures(page, analysis);

  // After the tables, since it may be many screens long.
  page.add_heading("Split");
  page.add(
      note("Follow the arrows down each column. Point at a box for its figures and for why "
           "it falls back, or select it to go to its row."));
  page.add(picture(graph_diagram(analysis, anchor), "graph"));

  page.add_heading("Steps");
  page.add(
      note("The layers in the order in which they run, each with its device and subgraph. "
           "Read and written are of DDR."));
  times = {.bars_after = "Est. time", .anchor = anchor};
  for (const auto& layer : analysis.layers) times.bars.push_back(layer.cost.seconds);
  page.add(html_table(layers_table(analysis), times));
}

}  // namespace

void write_page(const OffloadResult& result, Page& page) {
  const Target& target = *result.plan.target;
  const Analysis& analysis = result.plan.analysis;
  page.set_title(format("Compiled for {}", target.name),
                 result.path.empty() ? result.output : result.path);
  std::vector<Figure> row = figures_of(analysis);
  if (!result.emulated.empty()) {
    row.push_back(noise_figure(result.emulated));
    row.back().detail += ", emulated";
  }
  add_verdict(page, result.verdict());
  page.add(figures(row));
  add_caveats(page, target, analysis);
  Table summary = summary_table(target, analysis);
  add_fidelity(summary, result);
  if (!result.files.empty()) summary.add({"In build/", join(result.files)});
  page.add(html_table(summary));
  if (result.findings)
    for (const std::string& line : result.findings->notes) page.add(note(line));
  add_split(page, analysis, nullptr);
  if (result.findings && !result.findings->layers.empty())
    add_errors(page, *result.findings, "Quantization", "Error by layer");
}

void write_page(const OffloadFitResult& result, Page& page) {
  write_page(result.model, page);
  page.add_heading(format("On {}", result.target->name));
  if (!result.problem.empty()) return page.add(note(result.problem, Tone::warning));
  page.add(figures(figures_of(result.analysis)));
  add_caveats(page, *result.target, result.analysis);
  if (result.from_made_up_samples) page.add(note(made_up_remark));
  page.add(html_table(summary_table(*result.target, result.analysis)));
  add_split(page, result.analysis, nullptr);
}

void write_page(const OffloadBenchResult& result, Page& page) {
  const Target& target = *result.plan.target;
  const Analysis& analysis = result.plan.analysis;
  page.set_title(format("Benchmark for {}", target.name), result.host.path);
  std::vector<Figure> row = figures_of(analysis);
  row.push_back({"Host latency", time_text(result.host.median_seconds), "of the emulation"});
  page.add(figures(row));
  add_caveats(page, target, analysis);
  page.add(note(host_remark));
  Table summary = summary_table(target, analysis);
  add_host_times(summary, result);
  page.add(html_table(summary));
  add_split(page, analysis, &result.times);
}

}  // namespace skerry
