#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/model_report.h"
#include "tools/commands/inspect/result.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

using enum Table::Fit;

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

double share_of_macs(const StepProfile& step, const InspectResult::Cost& cost) {
  return step.macs > 0 ? static_cast<double>(step.macs) / static_cast<double>(cost.macs) : 0;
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
  table.add({"Memory",
             format("{}{}: {} of weights, {} to work in on {}", bound,
                    bytes_text(cost.weight_bytes + cost.arena_bytes), bytes_text(cost.weight_bytes),
                    bytes_text(cost.arena_bytes), counted(cost.threads, "thread"))});
  add_inputs(table, "For", cost.inputs);
  return "\n" + table.text(style);
}

Json operator_json(const InspectResult::Operator& op) {
  return {{"op", op.op}, {"count", op.count}, {"supported", op.supported}};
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

void write_text(const InspectResult& result, const Style& style, Sink out) {
  out(about_table(result).text(style));
  for (const Table& table :
       {values_table("Input", result.info.inputs), values_table("Output", result.info.outputs),
        operators_table(result)}) {
    if (!table.rows().empty()) out("\n" + table.text(style));
  }
  out(cost_text(result, style));
}

Json json_of(const InspectResult& result) {
  const ModelInfo& info = result.info;
  Json json = {{"producer", info.producer},
               {"opset", info.opset},
               {"metadata", info.metadata},
               {"inputs", Json::array(info.inputs, value_json)},
               {"outputs", Json::array(info.outputs, value_json)},
               {"operators", Json::array(result.operators, operator_json)},
               {"parameters", result.parameters},
               {"parameter_bytes", result.parameter_bytes},
               {"cost", nullptr},
               {"problem", nullptr}};
  if (const auto& cost = result.cost) {
    json["cost"] = {{"inputs", Json::array(cost->inputs, input_json)},
                    {"macs", cost->macs},
                    {"weight_bytes", cost->weight_bytes},
                    {"working_bytes", cost->arena_bytes},
                    {"complete", cost->complete}};
  } else {
    json["problem"] = result.problem;
  }
  return json;
}

void write_json(const InspectResult& result, Sink out) { write(json_of(result), out); }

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
