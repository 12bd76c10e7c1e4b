#include "tools/commands/compile/accelerator/report.h"

#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using offload::Analysis;

constexpr const char* anchor = "step";

std::vector<Figure> figures_of(const Analysis& analysis) {
  const Index subgraphs = offloaded_subgraphs(analysis);
  std::vector<Figure> row = {{"Offloaded", percent_text(analysis.offloaded_share()),
                              format("of {}, in {}", macs_of(analysis) > 0 ? "MACs" : "layers",
                                     counted(subgraphs, "subgraph"))}};
  const std::optional<RunEstimate> estimate = estimate_of(analysis);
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

/// Draws the diagram, or else says why it could not be drawn. `stem` names the same picture in a
/// compiled folder.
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

void add_split(Page& page, const Analysis& analysis, std::span<const double> host) {
  if (analysis.layers.empty()) return;
  if (const auto fallbacks = fallbacks_of(analysis); !fallbacks.empty()) {
    page.add_heading("Fallbacks");
    page.add(html_table(unsupported_table("On the CPU", fallbacks, Table::Fit::prose)));
  }
  if (!analysis.rewrites.empty()) {
    page.add_heading("Rewrites");
    page.add(html_table(rewrites_table(analysis)));
  }

  page.add_heading("Subgraphs");
  const auto seconds = [](const auto& part) { return part.cost.seconds; };
  page.add(html_table(subgraphs_table(analysis, host),
                      {"Est. time", mapped(analysis.subgraphs, seconds)}));
  if (offloaded_subgraphs(analysis) > 0) {
    page.add_note(
        "What the offloaded subgraphs take and give. An integer n stands for "
        "(n - zero) × scale.");
    page.add(html_table(ports_table(analysis)));
  }
  add_subgraph_pictures(page, analysis);

  // After the tables, since it may be many screens long.
  page.add_heading("Split",
                   "Follow the arrows down each column. Point at a box for its figures and for why "
                   "it falls back, or select it to go to its row.");
  page.add(picture(graph_diagram(analysis, anchor), "graph"));

  page.add_heading("Steps",
                   "The layers in the order in which they run, each with its device and subgraph. "
                   "Read and written are of DDR.");
  page.add(
      html_table(layers_table(analysis), {"Est. time", mapped(analysis.layers, seconds), anchor}));
}

std::vector<Table> listed_tables(const Analysis& analysis, SplitListing listing) {
  if (listing == SplitListing::subgraphs) return {};
  if (listing == SplitListing::layers) return {layers_table(analysis)};
  const std::size_t most = listing == SplitListing::brief ? most_listed_nodes : SIZE_MAX;
  const std::vector<UnsupportedNode> fallbacks = fallbacks_of(analysis);
  Table counted_rewrites({Table::Column{""}});
  counted_rewrites.add(
      {format("{} nodes were rewritten; report.html lists them.", analysis.rewrites.size())});
  return {analysis.rewrites.size() > most ? counted_rewrites : rewrites_table(analysis),
          fallbacks.size() > most ? reasons_table(fallbacks)
                                  : unsupported_table("On the CPU", fallbacks)};
}

Strings caveats_of(const Target& target, const Analysis& analysis) {
  if (analysis.is_float) {
    return {
        "Quantization was off: the model was only split. Every part runs on the CPU engine, and "
        "no time is estimated."};
  }
  return {"Times and DDR traffic on the chip are estimates from a cost model, not measurements.",
          std::string(target.accelerator().caveat)};
}

}  // namespace

TargetReport split_report(const offload::SplitPlan& plan, SplitListing listing,
                          const std::optional<std::vector<double>>& host_seconds) {
  const Analysis& analysis = plan.analysis;
  const std::vector<double> host = host_seconds.value_or(std::vector<double>());
  TargetReport report(*plan.target);
  report.ram_bytes = analysis.scratch_bytes;
  report.flash_bytes = analysis.constant_bytes;
  report.caveats = caveats_of(*plan.target, analysis);
  if (host_seconds) {
    report.caveats.emplace_back(
        "Host times are those of the emulation on this machine, and say nothing of the chip's.");
  }
  report.json = host_seconds ? times_json(analysis, host) : analysis_json(analysis);
  report.json["notes"] = report.caveats;
  report.tables = listed_tables(analysis, listing);
  report.tables.push_back(subgraphs_table(analysis, host));
  add_summary(report.summary, *plan.target, analysis);
  report.figures = figures_of(analysis);
  report.add_sections = [analysis, host](Page& page) { add_split(page, analysis, host); };
  return report;
}

}  // namespace skerry
