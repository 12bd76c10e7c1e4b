// The pages of `inspect` and `bench`.

#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "tools/commands/inspect/model_tables.h"
#include "tools/report/diagram.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

constexpr const char* layer_anchor = "layer";

/// Adds a step's box. The tooltip repeats the step's row of `layers`, and the box links to it.
void add_step(Diagram& diagram, const StepProfile& step, const Table& layers, std::string detail,
              double share) {
  const std::size_t row = diagram.boxes.size();
  diagram.boxes.push_back({step.name.empty() ? format("Layer {}", row + 1) : step.name, step.op,
                           std::move(detail), layers.facts(row), row_id(layer_anchor, row), share});
  for (const int source : step.reads) diagram.arrows.push_back({source, static_cast<int>(row)});
}

void add_layers(Page& page, const Diagram& diagram, const Table& layers, std::string_view remark) {
  if (diagram.boxes.empty()) return;
  page.add_heading("Graph");
  add_diagram(page, diagram);
  page.add_heading("Layers");
  page.add(
      note(format("In the order in which they run, after fusion. {} Moved: the size of the "
                  "layer's inputs, weights and outputs.",
                  remark)));
  TableExtras extras{.bars_after = "Share", .anchor = layer_anchor};
  for (const Diagram::Box& box : diagram.boxes) extras.bars.push_back(box.share);
  page.add(html_table(layers, extras));
}

Markup sums_part(const char* title, const std::vector<BenchResult::Sum>& sums,
                 const BenchResult::Work& total) {
  TableExtras extras{.bars_after = "Share"};
  for (const BenchResult::Sum& sum : sums) extras.bars.push_back(sum.work.share_of_time);
  return html_table(sums_table(title, sums, total), extras);
}

std::vector<Figure> figures_of(const BenchResult& result) {
  std::vector<Figure> list = {
      {"Latency", time_text(result.median_seconds), "median of " + counted(result.runs, "run")},
      {"Fastest run", time_text(result.min_seconds), "p90 " + time_text(result.p90_seconds)},
      {"Load", time_text(result.load_seconds), "first run " + time_text(result.first_run_seconds)},
      {"Peak memory", bytes_text(result.peak_memory_bytes), "loading included"}};
  if (result.profile && result.profile->total.share_of_peak) {
    const BenchResult::Work& total = result.profile->total;
    list.push_back({"MACs", scaled_text(static_cast<double>(total.macs)), "in one run"});
    list.push_back({"Share of peak", percent_text(*total.share_of_peak, 0),
                    format("of {}MAC/s", scaled_text(result.profile->peak_macs))});
  }
  return list;
}

std::vector<Figure> figures_of(const InspectResult& result) {
  std::vector<Figure> list = {{"Parameters", scaled_text(static_cast<double>(result.parameters)),
                               bytes_text(result.parameter_bytes)}};
  if (const auto& cost = result.cost) {
    const std::string bound = cost->complete ? "" : "≥ ";
    list.push_back({"MACs", bound + scaled_text(static_cast<double>(cost->macs)), "in one run"});
    list.push_back({"Weights", bound + bytes_text(cost->weight_bytes), "as packed"});
    list.push_back({"Working memory", bound + bytes_text(cost->arena_bytes),
                    "on " + counted(cost->threads, "thread")});
  }
  return list;
}

}  // namespace

void write_page(const BenchResult& result, Page& page) {
  page.set_title("Benchmark", result.path);
  page.add(figures(figures_of(result)));
  page.add(html_table(setup_table(result)));
  add_board(page, result.board);
  if (!result.profile || result.profile->layers.empty()) return;
  const BenchResult::Breakdown& profile = *result.profile;

  page.add_heading("Where the time goes");
  page.add(
      note("A fused layer counts as its convolution or matrix product. Layers are timed in further "
           "runs, so "
           "their total may differ from the latency."));
  page.add(beside(sums_part("Operator", profile.operators, profile.total),
                  sums_part("Kernel", profile.kernels, profile.total)));
  page.add(note(join(peak_notes(profile), " ")));

  const Table layers = layers_table(profile);
  Diagram diagram{.measure = "time"};
  for (const auto& [step, work] : profile.layers) {
    add_step(diagram, step, layers,
             format("{} · {}", time_text(work.seconds), percent_text(work.share_of_time)),
             work.share_of_time);
  }
  add_layers(page, diagram, layers, "Peak: as above, so Winograd may pass 100%.");
}

void write_page(const InspectResult& result, Page& page) {
  page.set_title("Model", result.path);
  page.add(figures(figures_of(result)));
  Table about = about_table(result);
  if (result.cost) {
    add_inputs(about, "Figures for", result.cost->inputs);
    if (!result.cost->complete) page.add(note("The steps that depend on data are left out."));
  } else {
    std::string problem = result.problem;
    std::ranges::replace(problem, '\n', ' ');
    page.add(note("MACs and memory are not known: " + problem, Tone::warning));
  }
  page.add(html_table(about));

  const auto values = [](const char* title, const std::vector<ValueInfo>& list) {
    return list.empty() ? Markup() : html_table(values_table(title, list));
  };
  page.add_heading("Inputs and outputs");
  page.add(beside(values("Input", result.info.inputs), values("Output", result.info.outputs)));

  if (!result.operators.empty()) {
    page.add_heading("Operators");
    TableExtras extras{.bars_after = "Count"};
    for (const auto& op : result.operators) extras.bars.push_back(static_cast<double>(op.count));
    page.add(beside(html_table(operators_table(result), extras), {}));
  }

  if (!result.cost) return;
  const Table layers = steps_table(*result.cost);
  Diagram diagram{.measure = "MACs"};
  for (const StepProfile& step : result.cost->steps) {
    add_step(diagram, step, layers, sizes_text(step.output_shape),
             share_of_macs(step, *result.cost));
  }
  add_layers(page, diagram, layers, "MACs: multiply-adds, as the direct method would need them.");
}

}  // namespace skerry
