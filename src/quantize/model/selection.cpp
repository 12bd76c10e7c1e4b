#include "quantize/model/selection.h"

#include <algorithm>

#include "core/base/mapped.h"
#include "core/base/patterns.h"
#include "quantize/model/network.h"

namespace skerry::quantization {
namespace {

struct Named {
  std::string name;
  ValueId id;
};

/// `marks`, and each value that a pattern names.
std::vector<bool> marked(std::vector<bool> marks, const Strings& patterns,
                         const std::vector<Named>& items, const Strings& original,
                         std::string_view what, Folded folded) {
  for (const std::string& pattern : patterns) {
    // A model's own names may hold * and ? too.
    const bool is_name = std::ranges::count(items, pattern, &Named::name) > 0;
    const auto fits = [&](const std::string& name) {
      return is_name ? name == pattern : matches_pattern(pattern, name);
    };
    bool found = false;
    for (const Named& item : items) {
      if (fits(item.name)) found = marks[item.id] = true;
    }
    if (found || (folded == Folded::passed_over && std::ranges::any_of(original, fits))) continue;
    require(std::ranges::none_of(original, fits),
            "the {} '{}' is folded into a neighbour before quantizing; name that one instead, as "
            "the report lists it",
            what, pattern);
    require(!items.empty(), "the model has no {} '{}'", what, pattern);

    fail("the model has no {} '{}'; the nearest is '{}'", what, pattern,
         nearest_name(pattern, mapped(items, &Named::name)));
  }
  return marks;
}

}  // namespace

OriginalNames::OriginalNames(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    nodes.push_back(name_of(graph, node));
    operators.push_back(node.op.text());
  }
}

std::vector<bool> named_nodes(const Graph& graph, const OriginalNames& original,
                              const Strings& patterns, Folded folded) {
  std::vector<Named> nodes;
  for (const Node& node : graph.nodes) {
    if (node.output() != no_value) nodes.push_back({name_of(graph, node), node.output()});
  }
  for (const ValueId id : graph.inputs) nodes.push_back({graph.values[id].name, id});
  return marked(std::vector<bool>(graph.values.size()), patterns, nodes, original.nodes, "node",
                folded);
}

Selection select_nodes(const Graph& graph, const OriginalNames& original,
                       const QuantizerConfig& settings) {
  std::vector<Named> operators;
  for (const Node& node : graph.nodes) {
    if (node.output() != no_value) operators.push_back({node.op.text(), node.output()});
  }
  return {
      marked(named_nodes(graph, original, settings.denied_nodes, Folded::passed_over),
             settings.denied_operators, operators, original.operators, "operator", Folded::refused),
      named_nodes(graph, original, settings.wide_nodes),
      named_nodes(graph, original, settings.wide_weight_nodes)};
}

}  // namespace skerry::quantization
