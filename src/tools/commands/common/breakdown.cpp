#include "tools/commands/common/breakdown.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "tools/commands/common/quantile.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

void add_work(Breakdown::Work& sum, const Breakdown::Work& work) {
  sum.layers += work.layers;
  sum.macs += work.macs;
  sum.bytes += work.bytes;
  sum.seconds += work.seconds;
}

double median_seconds(std::span<const Profile> profiles, std::size_t step) {
  std::vector<double> seconds;
  for (const Profile& profile : profiles) {
    // A model that draws random numbers may take another branch each time.
    if (profile.steps.size() == profiles[0].steps.size())
      seconds.push_back(profile.steps[step].seconds);
  }
  return quantile(seconds, 0.5);
}

/// The operator that a fused layer is counted under. In "Mul+Conv+Relu", nearly all of the time is
/// the Conv's.
std::string main_operator(const std::string& fused) {
  for (const char* product : {"Conv", "ConvTranspose", "Gemm", "MatMul"}) {
    if (format("+{}+", fused).find(format("+{}+", product)) != std::string::npos) return product;
  }
  return fused.substr(0, fused.find('+'));
}

std::vector<Breakdown::Sum> slowest_first(const std::map<std::string, Breakdown::Work>& sums) {
  auto list = mapped(sums, [](const auto& sum) { return Breakdown::Sum{sum.first, sum.second}; });
  std::ranges::sort(list, std::greater(), [](const auto& sum) { return sum.work.seconds; });
  return list;
}

std::string peak_text(std::optional<double> share) {
  if (!share) return "";
  return *share < 0.01 ? "<1%" : percent_text(*share, 0);
}

/// `cells`, followed by those of `work`. Its speed is a share of the peak, if that is known.
std::vector<std::string> with_work(std::vector<std::string> cells, const Breakdown::Work& work) {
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

/// If `narrow`, it has no shapes, and its names do not repeat the operator.
Table layers_table(const Breakdown& profile, bool narrow = false) {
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

Table sums_table(const char* title, const std::vector<Breakdown::Sum>& sums,
                 const Breakdown::Work& total) {
  Table table = work_table({{title, prose}, {"Layers", right}});
  for (const auto& [what, work] : sums)
    table.add(with_work({what, grouped_text(work.layers)}, work));
  table.add(with_work({"Total", grouped_text(total.layers)}, total), Tone::strong);
  return table;
}

/// Sentences that explain the column of speeds.
std::vector<std::string> peak_notes(const Breakdown& profile) {
  if (!profile.peak_macs) {
    return {"MAC/s: multiply-adds a second, as the direct method would need them.",
            "The GPU's steps are timed one at a time. In a whole run, they may overlap."};
  }
  return {format("Peak: MACs a second, over the {}MAC/s measured on these threads in fp32.",
                 scaled_text(*profile.peak_macs)),
          "MACs are those of the direct method. Winograd needs fewer, so it may pass 100%."};
}

Json work_json(Json json, const Breakdown::Work& work) {
  json["ms"] = milliseconds(work.seconds);
  json["share_of_time"] = work.share_of_time;
  json["share_of_peak"] = work.share_of_peak;
  json["macs"] = work.macs;
  json["bytes"] = work.bytes;
  return json;
}

Json layer_json(const Breakdown::Layer& layer) {
  const StepProfile& step = layer.step;
  return work_json({{"name", step.name},
                    {"op", step.op},
                    {"kernel", step.kernel},
                    {"shape", step.output_shape},
                    {"backend", step.device.empty() ? "cpu" : step.device},
                    {"fallback", step.fallback.empty() ? Json() : Json(step.fallback)}},
                   layer.work);
}

Json sum_json(const Breakdown::Sum& op) {
  return work_json({{"op", op.name}, {"count", op.work.layers}}, op.work);
}

Markup sums_part(const char* title, const std::vector<Breakdown::Sum>& sums,
                 const Breakdown::Work& total) {
  const auto share = [](const Breakdown::Sum& sum) { return sum.work.share_of_time; };
  return html_table(sums_table(title, sums, total), {"Share", mapped(sums, share)});
}

}  // namespace

Breakdown break_down(std::span<const Profile> profiles, std::optional<double> peak_macs) {
  Breakdown result{.peak_macs = peak_macs};
  std::map<std::string, Breakdown::Work> operators;
  std::map<std::string, Breakdown::Work> kernels;
  for (const StepProfile& step : profiles[0].steps) {
    const Breakdown::Work work{1, step.macs, step.bytes,
                               median_seconds(profiles, result.layers.size())};
    result.layers.push_back({step, work});
    add_work(operators[main_operator(step.op)], work);
    add_work(kernels[step.kernel.empty() ? "plain code" : step.kernel], work);
    add_work(result.total, work);
  }
  result.operators = slowest_first(operators);
  result.kernels = slowest_first(kernels);

  const auto set_shares = [&](Breakdown::Work& work) {
    if (work.seconds <= 0) return;
    work.share_of_time = work.seconds / result.total.seconds;
    if (work.macs > 0 && peak_macs)
      work.share_of_peak = static_cast<double>(work.macs) / work.seconds / *peak_macs;
  };
  for (auto& layer : result.layers) set_shares(layer.work);
  for (auto& op : result.operators) set_shares(op.work);
  for (auto& kernel : result.kernels) set_shares(kernel.work);
  set_shares(result.total);
  return result;
}

std::string profile_text(const Breakdown& profile, const Style& style) {
  // Eight columns need more room than a classic terminal has.
  const bool narrow = style.width > 0 && style.width < 100;
  std::string text = format("{}\n{}\n", layers_table(profile, narrow).text(style),
                            sums_table("Operator", profile.operators, profile.total).text(style));
  for (const std::string& line : peak_notes(profile)) text += style.line(line, Tone::faint);
  return text + "\n";
}

Json json_of(const Breakdown& profile) {
  return {{"peak_macs_per_second", profile.peak_macs},
          {"layers", mapped(profile.layers, layer_json)},
          {"operators", mapped(profile.operators, sum_json)}};
}

void add_profile(Page& page, const Breakdown& profile) {
  if (profile.layers.empty()) return;
  page.add_heading(
      "Where the time goes",
      "A fused layer counts as its convolution or matrix product. Layers are timed one by one, so "
      "their total may differ from the time of a whole run.");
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
