#include "tools/commands/common/report.h"
#include "core/base/text.h"
#include "tools/commands/bench/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using enum Table::Fit;

std::string peak_text(std::optional<double> share) {
  if (!share) return "";
  return *share < 0.01 ? "<1%" : percent_text(*share, 0);
}

/// `cells`, followed by those of `work`.
std::vector<std::string> with_work(std::vector<std::string> cells, const BenchResult::Work& work) {
  cells.insert(cells.end(), {time_text(work.seconds), percent_text(work.share_of_time),
                             peak_text(work.share_of_peak), bytes_text(work.bytes)});
  return cells;
}

Table work_table(std::vector<Table::Column> columns) {
  for (const char* title : {"Time", "Share", "Peak", "Moved"}) columns.push_back({title, right});
  return Table(columns);
}

/// Such as "/layer1/conv2" for "/layer1/conv2/Conv", which is how PyTorch names a node.
std::string short_name(const StepProfile& step) {
  const std::size_t slash = step.name.rfind('/');
  if (slash == 0 || slash == std::string::npos) return step.name;
  const std::string last = format("+{}+", step.name.substr(slash + 1));
  const bool repeats = format("+{}+", step.op).find(last) != std::string::npos;
  return repeats ? step.name.substr(0, slash) : step.name;
}

Table setup_table(const BenchResult& result) {
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  table.add({"CPU", format("{}, {}, {}, {}", result.cpu, result.isa, result.precision,
                           counted(result.threads, "thread"))});
  return table;
}

/// If `narrow`, it has no shapes, and its names do not repeat the operator.
Table layers_table(const BenchResult::Breakdown& profile, bool narrow = false) {
  Table table = work_table({{"Layer", name}, {"Operator", prose}, {"Kernel", prose}, {"Output"}});
  for (const auto& [step, work] : profile.layers) {
    table.add(with_work({narrow ? short_name(step) : step.name, step.op, step.kernel,
                         narrow ? "" : sizes_text(step.output_shape)},
                        work));
  }
  return table;
}

Table sums_table(const char* title, const std::vector<BenchResult::Sum>& sums,
                 const BenchResult::Work& total) {
  Table table = work_table({{title, prose}, {"Layers", right}});
  for (const auto& [what, work] : sums)
    table.add(with_work({what, grouped_text(work.layers)}, work));
  table.add(with_work({"Total", grouped_text(total.layers)}, total), Tone::strong);
  return table;
}

/// Sentences that explain the column "Peak".
std::vector<std::string> peak_notes(const BenchResult::Breakdown& profile) {
  return {format("Peak: MACs a second, over the {}MAC/s measured on these threads in fp32.",
                 scaled_text(profile.peak_macs)),
          "MACs are those of the direct method. Winograd needs fewer, so it may pass 100%."};
}

std::string profile_text(const BenchResult::Breakdown& profile, const Style& style) {
  // Eight columns need more room than a classic terminal has.
  const bool narrow = style.width > 0 && style.width < 100;
  std::string text = format("{}\n{}\n", layers_table(profile, narrow).text(style),
                            sums_table("Operator", profile.operators, profile.total).text(style));
  for (const std::string& line : peak_notes(profile)) text += style.line(line, Tone::faint);
  return text + "\n";
}

Json work_json(Json json, const BenchResult::Work& work) {
  json["ms"] = milliseconds(work.seconds);
  json["share_of_time"] = work.share_of_time;
  json["share_of_peak"] = work.share_of_peak;
  json["macs"] = work.macs;
  json["bytes"] = work.bytes;
  return json;
}

Json layer_json(const BenchResult::Layer& layer) {
  const StepProfile& step = layer.step;
  return work_json(
      {{"name", step.name}, {"op", step.op}, {"kernel", step.kernel}, {"shape", step.output_shape}},
      layer.work);
}

Json sum_json(const BenchResult::Sum& op) {
  return work_json({{"op", op.name}, {"count", op.work.layers}}, op.work);
}

Markup sums_part(const char* title, const std::vector<BenchResult::Sum>& sums,
                 const BenchResult::Work& total) {
  const auto share = [](const BenchResult::Sum& sum) { return sum.work.share_of_time; };
  return html_table(sums_table(title, sums, total), {"Share", mapped(sums, share)});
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

}  // namespace

std::string latency_text(const BenchResult& result) {
  return format("{} median, {} min, {} p90, over {}", time_text(result.median_seconds),
                time_text(result.min_seconds), time_text(result.p90_seconds),
                counted(result.runs, "run"));
}

void write_text(const BenchResult& result, const Style& style, Sink out) {
  // The summary comes last, where a long profile leaves it on the screen.
  if (result.profile && !result.profile->layers.empty()) out(profile_text(*result.profile, style));
  Table table = setup_table(result);
  table.add({"Load", time_text(result.load_seconds)});
  table.add({"First run", time_text(result.first_run_seconds)});
  table.add({"Latency", latency_text(result)}, Tone::strong);
  table.add({"Peak memory", bytes_text(result.peak_memory_bytes)});
  out(table.text(style) + board_text(result.board, style));
}

Json json_of(const BenchResult& result) {
  Json json = {{"cpu", result.cpu},
               {"isa", result.isa},
               {"precision", result.precision},
               {"threads", result.threads},
               {"inputs", mapped(result.inputs, input_json)},
               {"load_ms", milliseconds(result.load_seconds)},
               {"first_run_ms", milliseconds(result.first_run_seconds)},
               {"runs", result.runs},
               {"latency_ms",
                {{"min", milliseconds(result.min_seconds)},
                 {"median", milliseconds(result.median_seconds)},
                 {"p90", milliseconds(result.p90_seconds)},
                 {"max", milliseconds(result.max_seconds)},
                 {"mean", milliseconds(result.mean_seconds)},
                 {"std", milliseconds(result.deviation_seconds)}}},
               {"peak_memory_bytes", result.peak_memory_bytes},
               {"board", json_of(result.board)}};
  if (const auto& profile = result.profile) {
    json["profile"] = {{"peak_macs_per_second", profile->peak_macs},
                       {"layers", mapped(profile->layers, layer_json)},
                       {"operators", mapped(profile->operators, sum_json)}};
  }
  return json;
}

void write_json(const BenchResult& result, Sink out) { write(json_of(result), out); }

void write_page(const BenchResult& result, Page& page) {
  page.set_title("Benchmark", result.path);
  page.add(figures(figures_of(result)));
  page.add(html_table(setup_table(result)));
  add_board(page, result.board);
  if (!result.profile || result.profile->layers.empty()) return;
  const BenchResult::Breakdown& profile = *result.profile;

  page.add_heading(
      "Where the time goes",
      "A fused layer counts as its convolution or matrix product. Layers are timed in further "
      "runs, so "
      "their total may differ from the latency.");
  page.add(beside(sums_part("Operator", profile.operators, profile.total),
                  sums_part("Kernel", profile.kernels, profile.total)));
  page.add_note(join(peak_notes(profile), " "));

  const Table layers = layers_table(profile);
  Diagram diagram{.measure = "time"};
  for (const auto& [step, work] : profile.layers) {
    add_step(diagram, step, layers,
             format("{} · {}", time_text(work.seconds), percent_text(work.share_of_time)),
             work.share_of_time);
  }
  add_layers(page, diagram, layers, "Peak: as above, so Winograd may pass 100%.");
}

}  // namespace skerry
