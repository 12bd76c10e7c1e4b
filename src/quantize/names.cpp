#include "quantize/names.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "quantize/steps.h"

namespace skerry::quantization {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
  std::size_t p = 0;
  std::size_t n = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;  // After the last star
  while (n < name.size()) {
    if (p < pattern.size() && pattern[p] == '*') {
      retry = {++p, n};
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == name[n])) {
      ++p;
      ++n;
    } else if (retry) {
      p = retry->first;
      n = ++retry->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (c != b[j])});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

struct Named {
  std::string name;
  ValueId id;
};

void mark(std::vector<bool>& marks, const Strings& patterns, const std::vector<Named>& items,
          const Strings& original, std::string_view what) {
  for (const std::string& pattern : patterns) {
    const auto fits = [&](const std::string& name) { return matches(pattern, name); };
    bool found = false;
    for (const Named& item : items) {
      if (fits(item.name)) found = marks[item.id] = true;
    }
    if (found) continue;
    require(std::ranges::none_of(original, fits),
            "the {} '{}' is folded into a neighbour before quantizing; name that one instead, as "
            "the report lists it",
            what, pattern);
    require(!items.empty(), "the model has no {} '{}'", what, pattern);
    Strings names;
    for (const Named& item : items) names.push_back(item.name);
    fail("the model has no {} '{}'; the nearest is '{}'", what, pattern,
         nearest_name(pattern, names));
  }
}

}  // namespace

std::string nearest_name(const std::string& name, const Strings& names) {
  return std::ranges::min(names, {}, [&](const std::string& other) {
    return edit_distance(lowercase(name), lowercase(other));
  });
}

OriginalNames::OriginalNames(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    nodes.push_back(name_of(graph, node));
    operators.push_back(node.op);
  }
}

Chosen choose(const Graph& graph, const OriginalNames& original, const Settings& settings) {
  std::vector<Named> nodes;
  std::vector<Named> operators;
  for (const Node& node : graph.nodes) {
    if (node.output() == no_value) continue;
    nodes.push_back({name_of(graph, node), node.output()});
    operators.push_back({node.op, node.output()});
  }
  for (const ValueId id : graph.inputs) nodes.push_back({graph.values[id].name, id});
  const std::vector<bool> none(graph.values.size());
  Chosen chosen{none, none};
  mark(chosen.denied, settings.denied_operators, operators, original.operators, "operator");
  mark(chosen.denied, settings.denied_nodes, nodes, original.nodes, "node");
  mark(chosen.wide, settings.wide_nodes, nodes, original.nodes, "node");
  return chosen;
}

}  // namespace skerry::quantization
