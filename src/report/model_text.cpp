// The tables of `inspect` and `bench`.

#include "base/text.h"
#include "report/numbers.h"
#include "report/report.h"
#include "report/table.h"

namespace skerry {
namespace {

using enum Table::Fit;

std::string bytes_text(Index bytes) { return byte_text(static_cast<double>(bytes)); }

void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs) {
  for (const auto& [value, assumed] : inputs) {
    table.add({title, format("{}: {}{}", value.name, type_text(value),
                             assumed ? ", assumed (set with --shape)" : "")});
    title = "";
  }
}

std::string about_text(const InspectResult& result, const Style& style) {
  const ModelInfo& info = result.info;
  Table table({{}, {"", prose}});
  table.add({"Model", result.path});
  if (!info.producer.empty()) table.add({"Made by", info.producer + " " + info.producer_version});
  table.add({"Opset", std::to_string(info.opset)});
  const char* title = "Metadata";
  for (const auto& [key, value] : info.metadata) {
    // Some models carry a whole vocabulary here.
    table.add({title, shortened(printable(format("{}: {}", key, value)), 200, Keep::start)});
    title = "";
  }
  return table.text(style);
}

std::string values_text(const char* title, const std::vector<ValueInfo>& values,
                        const Style& style) {
  if (values.empty()) return "";
  Table table({{title, name}, {"Type"}});
  for (const ValueInfo& value : values) table.add({value.name, type_text(value)});
  return "\n" + table.text(style);
}

std::string operators_text(const InspectResult& result, const Style& style) {
  if (result.operators.empty()) return "";
  Table table({{"Operator", prose}, {"Count", right}, {}});
  for (const auto& [op, count, supported] : result.operators) {
    table.add({op, grouped_text(count), supported ? "" : "not supported"},
              supported ? Tone::plain : Tone::error);
  }
  return "\n" + table.text(style);
}

std::string cost_text(const InspectResult& result, const Style& style) {
  Table table({{"", left}, {"", left}});
  table.add({"Parameters", format("{} ({})", grouped_text(result.parameters),
                                  bytes_text(result.parameter_bytes))});
  if (!result.cost) {
    return format("\n{}\n{} {}\n", table.text(style),
                  style.paint("MACs and memory are not known:", Tone::warning),
                  printable(result.problem, Newlines::keep));
  }
  const InspectResult::Cost& cost = *result.cost;
  const char* bound = cost.complete ? "" : "at least ";
  table.add({"MACs", format("{}{}{}", bound, scaled_text(static_cast<double>(cost.macs)),
                            cost.complete ? "" : ": the steps that depend on data are left out")});
  table.add({"Memory", format("{}{}: {} of weights, {} to work in", bound,
                              bytes_text(cost.weight_bytes + cost.arena_bytes),
                              bytes_text(cost.weight_bytes), bytes_text(cost.arena_bytes))});
  add_inputs(table, "For", cost.inputs);
  return "\n" + table.text(style);
}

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

std::string compact_text(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Index size : shape) sizes.push_back(std::to_string(size));
  return join(sizes, "x");
}

std::string profile_text(const BenchResult::Breakdown& profile, const Style& style) {
  // Eight columns need more room than a classic terminal has.
  const bool wide = style.width == 0 || style.width >= 100;
  Table layers = work_table({{"Layer", name}, {"Operator", prose}, {"Kernel", prose}, {"Output"}});
  for (const auto& [step, work] : profile.layers) {
    layers.add(with_work(
        {step.name, step.op, step.kernel, wide ? compact_text(step.output_shape) : ""}, work));
  }
  Table sums = work_table({{"Operator", prose}, {"Layers", right}});
  for (const auto& [op, work] : profile.operators) {
    sums.add(with_work({op, grouped_text(work.layers)}, work));
  }
  sums.add(with_work({"Total", grouped_text(profile.total.layers)}, profile.total), Tone::strong);

  const std::string peak =
      format("Peak: MACs a second, as a share of the {}MAC/s measured on these threads.",
             scaled_text(profile.peak_macs));
  return format("{}\n{}\n{}\n{}\n\n", layers.text(style), sums.text(style),
                style.paint(peak, Tone::faint),
                style.paint("A kernel that saves multiplications, such as Winograd, may pass 100%.",
                            Tone::faint));
}

}  // namespace

void write_text(const InspectResult& result, const Style& style, Sink out) {
  out(about_text(result, style));
  out(values_text("Input", result.info.inputs, style));
  out(values_text("Output", result.info.outputs, style));
  out(operators_text(result, style));
  out(cost_text(result, style));
}

void write_text(const BenchResult& result, const Style& style, Sink out) {
  // The summary comes last, where a long profile leaves it on the screen.
  if (result.profile && !result.profile->layers.empty()) out(profile_text(*result.profile, style));
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  table.add({"CPU", format("{}, {}, {} thread{}", result.cpu, result.isa, result.threads,
                           result.threads == 1 ? "" : "s")});
  table.add({"Load", time_text(result.load_seconds)});
  table.add({"First run", time_text(result.first_run_seconds)});
  table.add({"Latency",
             format("{} median, {} min, {} p90, over {} run{}", time_text(result.median_seconds),
                    time_text(result.min_seconds), time_text(result.p90_seconds),
                    grouped_text(result.runs), result.runs == 1 ? "" : "s")},
            Tone::strong);
  table.add({"Peak memory", bytes_text(result.peak_memory_bytes)});
  out(table.text(style));
}

}  // namespace skerry
