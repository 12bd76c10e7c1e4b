#include <algorithm>
#include <set>

#include "tools/commands/compile/accelerator/report.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using offload::Analysis;
using offload::LayerInfo;
using offload::Port;
using offload::SubgraphInfo;

/// Blue and orange stay apart in the common kinds of colour blindness.
const char* colour_of(const SubgraphInfo& part) {
  return part.is_offloaded() ? "#3d8be8" : "#f7964a";
}

Diagram::Box tensor_box(const Port& port, const std::string& role) {
  Diagram::Box box{port.name, excerpt(port.name, 30), tensor_text(port), {role}};
  if (port.quant.is_quantized())
    box.facts.push_back(
        format("Scale: {:.6g}, zero: {}", port.quant.scale(), port.quant.zero_point()));
  box.is_tensor = true;
  return box;
}

/// A diagram of some layers, between the tensors that they read and write.
class LayerDiagram {
 public:
  LayerDiagram(const Analysis& analysis, std::string_view anchor)
      : analysis_(analysis), anchor_(anchor), rows_(layers_table(analysis)) {}

  /// Layers must be added in the order in which they run.
  Diagram::Box& add_layer(int position) {
    const LayerInfo& layer = analysis_.layers[position];
    std::set<int> sources;
    for (const Port& port : layer.inputs) sources.insert(source_of(port));
    Diagram::Box box{.name = layer.name, .label = layer.op, .facts = rows_.facts(position)};
    if (!layer.reason.empty()) box.facts.push_back("On the CPU: " + layer.reason);
    if (!layer.outputs.empty() && layer.outputs[0].shape)
      box.detail = sizes_text(*layer.outputs[0].shape);
    if (!anchor_.empty()) box.target = row_id(anchor_, position);
    const int added = layer_boxes_[position] = add(std::move(box));
    for (const int source : sources) diagram.arrows.push_back({source, added});
    return diagram.boxes.back();
  }

  /// Without this, an input would be shown as its first reader sees it, which may be quantized.
  void add_input(const Port& port) { source_of(port); }

  void add_output(const Port& port) {
    const int source = source_of(port);
    diagram.arrows.push_back({source, add(tensor_box(port, "An output"))});
  }

  Diagram diagram;

 private:
  int add(Diagram::Box box) {
    diagram.boxes.push_back(std::move(box));
    return static_cast<int>(diagram.boxes.size()) - 1;
  }

  int source_of(const Port& port) {
    if (const auto writer = layer_boxes_.find(port.layer); writer != layer_boxes_.end())
      return writer->second;
    const auto [input, is_new] = input_boxes_.try_emplace(port.name);
    if (is_new) {
      input->second =
          add(tensor_box(port, port.layer < 0 ? "An input of the model"
                                              : format("From subgraph {}",
                                                       analysis_.layers[port.layer].subgraph)));
    }
    return input->second;
  }

  const Analysis& analysis_;
  std::string_view anchor_;
  Table rows_;
  std::map<int, int> layer_boxes_;
  std::map<std::string, int> input_boxes_;
};

std::string device_text(const SubgraphInfo& part) {
  return part.is_offloaded() ? part.device : "the CPU";
}

std::vector<Diagram::Key> legend_of(const Analysis& analysis) {
  std::vector<Diagram::Key> legend;
  for (const bool offloaded : {true, false}) {
    const auto is_there = [&](const SubgraphInfo& part) {
      return part.is_offloaded() == offloaded;
    };
    const auto first = std::ranges::find_if(analysis.subgraphs, is_there);
    if (first == analysis.subgraphs.end()) continue;
    const Index count = std::ranges::count_if(analysis.subgraphs, is_there);
    legend.push_back({colour_of(*first), format("On {}: {} subgraph{}", device_text(*first), count,
                                                count == 1 ? "" : "s, numbered in the corners")});
  }
  return legend;
}

}  // namespace

Diagram graph_diagram(const Analysis& analysis, std::string_view anchor) {
  LayerDiagram drawing(analysis, anchor);
  for (const Port& port : analysis.inputs) drawing.add_input(port);
  for (int i = 0; i < std::ssize(analysis.layers); ++i) {
    const int subgraph = analysis.layers[i].subgraph;
    Diagram::Box& box = drawing.add_layer(i);
    box.colour = colour_of(analysis.subgraphs[subgraph]);
    if (analysis.subgraphs.size() > 1) box.badge = std::to_string(subgraph);
  }
  for (const Port& port : analysis.outputs) drawing.add_output(port);
  drawing.diagram.legend = legend_of(analysis);
  return std::move(drawing.diagram);
}

Diagram subgraph_diagram(const Analysis& analysis, int subgraph, std::string_view anchor) {
  const SubgraphInfo& part = analysis.subgraphs[subgraph];
  LayerDiagram drawing(analysis, anchor);
  for (int i = 0; i < std::ssize(analysis.layers); ++i) {
    const LayerInfo& layer = analysis.layers[i];
    if (layer.subgraph != subgraph) continue;
    Diagram::Box& box = drawing.add_layer(i);
    if (part.cost.seconds <= 0) continue;
    box.share = layer.cost.seconds / part.cost.seconds;
    box.detail += format("{}{}", box.detail.empty() ? "" : " · ", time_text(layer.cost.seconds));
  }
  for (const Port& port : part.outputs) drawing.add_output(port);
  drawing.diagram.tint = colour_of(part);
  drawing.diagram.measure = "estimated time";
  return std::move(drawing.diagram);
}

std::string subgraph_title(const Analysis& analysis, int subgraph) {
  const SubgraphInfo& part = analysis.subgraphs[subgraph];
  return format("Subgraph {}, on {}{}", subgraph, device_text(part),
                analysis.is_float ? "" : ": an estimated " + time_text(part.cost.seconds));
}

std::map<std::string, std::string> draw_graphs(const Analysis& analysis, Progress& progress) {
  std::map<std::string, std::string> pictures;
  Strings undrawn;
  std::string why;
  const auto add = [&](const std::string& stem, const Diagram& diagram, const std::string& title) {
    try {
      pictures.emplace(stem + ".svg", svg_source(diagram, title));
    } catch (const Error& error) {
      pictures.emplace(undrawn.emplace_back(stem + ".dot"), dot_source(diagram));
      if (why.empty()) why = excerpt(error.what(), 200, Keep::start);
    }
  };
  add("graph", graph_diagram(analysis, ""), "The whole graph, by device");
  for (int i = 0; i < std::ssize(analysis.subgraphs); ++i)
    add(format("subgraph_{}", i), subgraph_diagram(analysis, i, ""), subgraph_title(analysis, i));
  if (!undrawn.empty()) {
    progress.note(format(
        "'{}'{} could not be drawn, since {}; to draw a .dot file, install Graphviz and run "
        "`dot -Tsvg -O` on it",
        undrawn[0], undrawn.size() > 1 ? format(" and {} more", undrawn.size() - 1) : "", why));
  }
  return pictures;
}

}  // namespace skerry
