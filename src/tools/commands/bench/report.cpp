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

/// `cells`, followed by those of `work`. Its speed is a share of the peak, if that is known.
std::vector<std::string> with_work(std::vector<std::string> cells, const BenchResult::Work& work) {
  const bool has_rate = !work.share_of_peak && work.macs > 0 && work.seconds > 0;
  cells.insert(
      cells.end(),
      {time_text(work.seconds), percent_text(work.share_of_time), peak_text(work.share_of_peak),
       has_rate ? scaled_text(static_cast<double>(work.macs) / work.seconds) : "",
       bytes_text(work.bytes)});
  return cells;
}

Table work_table(std::vector<Table::Column> columns) {
  for (const char* title : {"Time", "Share", "Peak", "MAC/s", "Moved"})
    columns.push_back({title, right});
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
  const bool has_gpu = result.backend.device != nullptr;
  if (has_gpu) {
    table.add({"GPU", gpu_text(result.backend)});
    table.add({"On the GPU", result.placement.summary()});
    if (result.placement.fallbacks.empty()) return table;
  }
  table.add({"CPU", format("{}, {}, {}, {}", result.cpu, result.isa,
                           has_gpu ? "for the fallbacks" : result.precision,
                           counted(result.threads, "thread"))});
  return table;
}

/// Follows each time that a software driver gave.
const char* time_label(const BenchResult& result) {
  return result.backend.status.is_software ? ", emulated" : "";
}

/// If `narrow`, it has no shapes, and its names do not repeat the operator.
Table layers_table(const BenchResult::Breakdown& profile, bool narrow = false) {
  Table table =
      work_table({{"Layer", name}, {"Operator", prose}, {"On"}, {"Kernel", prose}, {"Output"}});
  for (const auto& [step, work] : profile.layers) {
    table.add(with_work(
        {narrow ? short_name(step) : step.name, step.op, step.fallback.empty() ? "" : "CPU",
         step.kernel, narrow ? "" : sizes_text(step.output_shape)},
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

/// Sentences that explain the column of speeds.
std::vector<std::string> peak_notes(const BenchResult::Breakdown& profile) {
  if (!profile.peak_macs) {
    return {"MAC/s: multiply-adds a second, as the direct method would need them.",
            "The GPU's steps are timed one at a time. In a whole run, they may overlap."};
  }
  return {format("Peak: MACs a second, over the {}MAC/s measured on these threads in fp32.",
                 scaled_text(*profile.peak_macs)),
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
  return work_json({{"name", step.name},
                    {"op", step.op},
                    {"kernel", step.kernel},
                    {"shape", step.output_shape},
                    {"backend", step.device.empty() ? "cpu" : step.device},
                    {"fallback", step.fallback.empty() ? Json() : Json(step.fallback)}},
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
      {"Latency", time_text(result.median_seconds),
       "median of " + counted(result.runs, "run") + time_label(result)},
      {"Fastest run", time_text(result.min_seconds),
       "p90 " + time_text(result.p90_seconds) + time_label(result)},
      {"Load", time_text(result.load_seconds), "first run " + time_text(result.first_run_seconds)},
      {"Peak memory", bytes_text(result.peak_memory_bytes),
       result.backend.device ? "of the host, loading included" : "loading included"}};
  if (const Placement& placement = result.placement; result.backend.device && placement.macs > 0) {
    list.push_back({"MACs", scaled_text(static_cast<double>(placement.macs)), "in one run"});
    list.push_back({"MACs on the GPU", placement.share_text(), placement.fallbacks_text()});
  }
  if (result.profile && result.profile->total.share_of_peak) {
    const BenchResult::Work& total = result.profile->total;
    list.push_back({"MACs", scaled_text(static_cast<double>(total.macs)), "in one run"});
    list.push_back({"Share of peak", percent_text(*total.share_of_peak, 0),
                    format("of {}MAC/s", scaled_text(result.profile->peak_macs.value_or(0)))});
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
  if (result.profile && !result.placement.fallbacks.empty())
    out(result.placement.text(style) + "\n");
  const bool has_gpu = result.backend.device != nullptr;
  Table table = setup_table(result);
  if (has_gpu) table.add({"Driver", time_text(result.driver_seconds) + " to open"});
  table.add({"Load", time_text(result.load_seconds)});
  table.add({"First run",
             time_text(result.first_run_seconds) +
                 (has_gpu ? ", which compiles the kernels or reads them from the cache" : "")});
  table.add({"Latency", latency_text(result) + time_label(result)}, Tone::strong);
  table.add(
      {"Peak memory", bytes_text(result.peak_memory_bytes) + (has_gpu ? " of the host's" : "")});
  out(table.text(style));
  if (!result.profile && !result.placement.fallbacks.empty())
    out(style.line("--profile says which steps fall back, and why.", Tone::faint));
  if (result.backend.status.is_software) out(style.line(emulated_gpu_note, Tone::warning));
  out(board_text(result.board, style));
}

Json json_of(const BenchResult& result) {
  Json json = backend_json(result.backend);
  json.update(result.placement.json());
  if (result.backend.device) json["gpu"]["open_ms"] = milliseconds(result.driver_seconds);
  json.update({{"cpu", result.cpu},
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
               {"board", json_of(result.board)}});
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
  if (result.backend.status.is_software) page.add_note(emulated_gpu_note, Tone::warning);
  page.add(figures(figures_of(result)));
  page.add(html_table(setup_table(result)));
  add_board(page, result.board);
  result.placement.add_section(page);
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
  add_layers(page, diagram, layers,
             profile.peak_macs ? "Peak: as above, so Winograd may pass 100%." : "MAC/s: as above.");
}

}  // namespace skerry
