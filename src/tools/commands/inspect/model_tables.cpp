#include "tools/commands/inspect/model_tables.h"

#include "core/base/text.h"
#include "tools/report/numbers.h"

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

}  // namespace

Table about_table(const InspectResult& result) {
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
  return table;
}

Table values_table(const char* title, const std::vector<ValueInfo>& values) {
  Table table({{title, name}, {"Type"}});
  for (const ValueInfo& value : values) table.add({value.name, type_text(value)});
  return table;
}

Table operators_table(const InspectResult& result) {
  Table table({{"Operator", prose}, {"Count", right}, {}});
  for (const auto& [op, count, supported] : result.operators) {
    table.add({op, grouped_text(count), supported ? "" : "not supported"},
              supported ? Tone::plain : Tone::error);
  }
  return table;
}

void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs) {
  for (const auto& [value, assumed] : inputs) {
    table.add({title, format("{}: {}{}", value.name, type_text(value),
                             assumed ? ", assumed (set with --shape)" : "")});
    title = "";
  }
}

Table setup_table(const BenchResult& result) {
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  table.add({"CPU", format("{}, {}, {}, {}", result.cpu, result.isa, result.precision,
                           counted(result.threads, "thread"))});
  return table;
}

std::string latency_text(const BenchResult& result) {
  return format("{} median, {} min, {} p90, over {}", time_text(result.median_seconds),
                time_text(result.min_seconds), time_text(result.p90_seconds),
                counted(result.runs, "run"));
}

Table layers_table(const BenchResult::Breakdown& profile, bool narrow) {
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

Table steps_table(const InspectResult::Cost& cost) {
  Table table({{"Layer", name},
               {"Operator", prose},
               {"Kernel", prose},
               {"Output"},
               {"MACs", right},
               {"Share", right},
               {"Moved", right}});
  for (const StepProfile& step : cost.steps) {
    const bool multiplies = step.macs > 0;
    table.add({step.name, step.op, step.kernel, sizes_text(step.output_shape),
               multiplies ? scaled_text(static_cast<double>(step.macs)) : "",
               multiplies ? percent_text(share_of_macs(step, cost)) : "", bytes_text(step.bytes)});
  }
  return table;
}

double share_of_macs(const StepProfile& step, const InspectResult::Cost& cost) {
  return step.macs > 0 ? static_cast<double>(step.macs) / static_cast<double>(cost.macs) : 0;
}

std::vector<std::string> peak_notes(const BenchResult::Breakdown& profile) {
  return {format("Peak: MACs a second, over the {}MAC/s measured on these threads in fp32.",
                 scaled_text(profile.peak_macs)),
          "MACs are those of the direct method. Winograd needs fewer, so it may pass 100%."};
}

}  // namespace skerry
