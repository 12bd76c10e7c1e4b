#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/report.h"
#include "tools/commands/inspect/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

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
  return step.macs > 0 ? ratio(step.macs, cost.macs) : 0;
}

Table steps_table(const InspectResult::Cost& cost) {
  Table table({{"Layer", name},
               {"Operator", prose},
               {"On"},
               {"Kernel", prose},
               {"Output"},
               {"MACs", right},
               {"Share", right},
               {"Moved", right}});
  for (const StepProfile& step : cost.steps) {
    const bool multiplies = step.macs > 0;
    table.add({step.name, step.op, step.fallback.empty() ? "" : "CPU", step.kernel,
               sizes_text(step.output_shape),
               multiplies ? scaled_text(static_cast<double>(step.macs)) : "",
               multiplies ? percent_text(share_of_macs(step, cost)) : "", bytes_text(step.bytes)});
  }
  return table;
}

/// What the working memory was worked out for.
std::string worker_text(const InspectResult& result, const InspectResult::Cost& cost) {
  if (!result.backend.device) return "on " + counted(cost.threads, "thread");
  return cost.placement.fallbacks.empty() ? "on the GPU" : "on the GPU and the CPU";
}

void add_gpu(Table& table, const InspectResult& result, const InspectResult::Cost& cost) {
  if (!result.backend.device) return;
  table.add({"GPU", gpu_text(result.backend)});
  table.add(
      {"On the GPU", cost.placement.summary() +
                         (cost.complete ? "" : "; the steps that depend on data are left out")});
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
             format("{}{}: {} of weights, {} to work in {}", bound,
                    bytes_text(cost.weight_bytes + cost.arena_bytes), bytes_text(cost.weight_bytes),
                    bytes_text(cost.arena_bytes), worker_text(result, cost))});
  add_inputs(table, "For", cost.inputs);
  add_gpu(table, result, cost);
  const std::string fallbacks = cost.placement.text(style);
  return "\n" + table.text(style) + (fallbacks.empty() ? "" : "\n" + fallbacks);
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
    list.push_back(
        {"Working memory", bound + bytes_text(cost->arena_bytes), worker_text(result, *cost)});
    if (const Placement& placement = cost->placement; result.backend.device && placement.macs > 0)
      list.push_back({"MACs on the GPU", placement.share_text(), placement.fallbacks_text()});
  }
  return list;
}

std::string fit_text(const TargetFit& fit, const Target& target, const Style& style) {
  std::string report = "\n" + (fit.report ? fit.report->text(style) : "");
  if (fit.report && fit.problem.empty()) return report;
  const std::string verdict =
      fit.report ? "It does not fit:" : format("It does not run on {}.", target.name);
  return format("{}{} {}\n{}", report, style.paint(verdict, Tone::warning),
                printable(fit.problem, Newlines::keep),
                fit.unsupported.empty()
                    ? ""
                    : unsupported_table("Does not run", fit.unsupported).text(style));
}

void add_cost(Page& page, const InspectResult::Cost& cost) {
  cost.placement.add_section(page);
  const Table layers = steps_table(cost);
  Diagram diagram{.measure = "MACs"};
  for (const StepProfile& step : cost.steps)
    add_step(diagram, step, layers, sizes_text(step.output_shape), share_of_macs(step, cost));
  add_layers(page, diagram, layers, "MACs: multiply-adds, as the direct method would need them.");
}

void add_fit(Page& page, const TargetFit& fit, const Target& target) {
  page.add_heading(format("On {}", target.name));
  if (!fit.problem.empty()) page.add_note(fit.problem, Tone::warning);
  if (!fit.unsupported.empty())
    page.add(html_table(unsupported_table("Does not run", fit.unsupported)));
  if (!fit.report) return;
  fit.report->add_overview(page);
  fit.report->add_sections(page);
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
  if (result.target) out(fit_text(result.fit, *result.target, style));
}

void write_json(const InspectResult& result, Sink out) {
  const ModelInfo& info = result.info;
  Json json = {{"producer", info.producer},
               {"opset", info.opset},
               {"metadata", info.metadata},
               {"inputs", mapped(info.inputs, value_json)},
               {"outputs", mapped(info.outputs, value_json)},
               {"operators", mapped(result.operators, operator_json)},
               {"parameters", result.parameters},
               {"parameter_bytes", result.parameter_bytes},
               {"cost", nullptr},
               {"problem", nullptr}};
  if (const auto& cost = result.cost) {
    json["cost"] = {{"inputs", mapped(cost->inputs, input_json)},
                    {"macs", cost->macs},
                    {"weight_bytes", cost->weight_bytes},
                    {"working_bytes", cost->arena_bytes},
                    {"complete", cost->complete}};
  } else {
    json["problem"] = result.problem;
  }
  if (result.backend.asked.name != "cpu") {
    json.update(backend_json(result.backend));
    if (result.cost) json.update(result.cost->placement.json());
  }
  if (const TargetFit& fit = result.fit; result.target) {
    json["target"] = {{"name", result.target->name},
                      {"runs", fit.report.has_value()},
                      {"fits", fit.report && fit.problem.empty()},
                      {"estimated", fit.from_random_samples},
                      {"problem", fit.problem.empty() ? Json() : Json(fit.problem)},
                      {"unsupported", json_of(fit.unsupported)}};
    if (fit.report) json["target"].update(fit.report->json);
  }
  write(json, out);
}

void write_page(const InspectResult& result, Page& page) {
  page.set_title("Model", result.path);
  page.add(figures(figures_of(result)));
  Table about = about_table(result);
  if (result.cost) {
    add_inputs(about, "Figures for", result.cost->inputs);
    add_gpu(about, result, *result.cost);
    if (!result.cost->complete) page.add_note("The steps that depend on data are left out.");
  } else {
    std::string problem = result.problem;
    std::ranges::replace(problem, '\n', ' ');
    page.add_note("MACs and memory are not known: " + problem, Tone::warning);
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

  if (result.cost) add_cost(page, *result.cost);
  if (result.target) add_fit(page, result.fit, *result.target);
}

}  // namespace skerry
