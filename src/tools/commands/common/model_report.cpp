#include "core/base/dtype.h"
#include "tools/commands/common/report.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

constexpr const char* layer_anchor = "layer";

}  // namespace

Json value_json(const ValueInfo& value) {
  Json json = {{"name", value.name}, {"dtype", name_of(value.dtype)}, {"shape", nullptr}};
  if (value.sequence) json["dtype"] = format("sequence of {}", name_of(value.dtype));
  if (value.dtype == DType::undefined) json["dtype"] = nullptr;
  if (value.shape) {
    json["shape"] = mapped(*value.shape, [](const Dimension& axis) {
      return axis.size >= 0 ? Json(axis.size) : axis.name.empty() ? Json() : Json(axis.name);
    });
  }
  return json;
}

Json input_json(const InputShape& input) {
  Json json = value_json(input.value);
  json["assumed"] = input.assumed;
  return json;
}

void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs) {
  for (const auto& [value, assumed] : inputs) {
    table.add({title, format("{}: {}{}", value.name, type_text(value),
                             assumed ? ", assumed (set with --shape)" : "")});
    title = "";
  }
}

void add_step(Diagram& diagram, const StepProfile& step, const Table& layers, std::string detail,
              double share) {
  const std::size_t row = diagram.boxes.size();
  if (!step.fallback.empty()) detail += " · on the CPU";
  diagram.boxes.push_back({step.name.empty() ? format("Layer {}", row + 1) : step.name, step.op,
                           std::move(detail), layers.facts(row), row_id(layer_anchor, row), share});
  for (const int source : step.reads) diagram.arrows.push_back({source, static_cast<int>(row)});
}

void add_layers(Page& page, const Diagram& diagram, const Table& layers, std::string_view remark) {
  if (diagram.boxes.empty()) return;
  page.add_heading("Graph");
  add_diagram(page, diagram);
  page.add_heading("Layers",
                   format("In the order in which they run, after fusion. {} Moved: the size of the "
                          "layer's inputs, weights and outputs.",
                          remark));
  page.add(
      html_table(layers, {"Share", mapped(diagram.boxes, &Diagram::Box::share), layer_anchor}));
}

}  // namespace skerry
