#include <algorithm>
#include <set>

#include "core/base/patterns.h"
#include "core/base/text.h"
#include "train/model/constant_hints.h"
#include "train/model/graph_queries.h"
#include "train/model/weights.h"

namespace skerry::training {
namespace {

using Kind = Weight::Kind;
using Verdict = Weight::Verdict;

std::string dotted(std::string name) {
  std::ranges::replace(name, '/', '.');
  return name.starts_with('.') ? name.substr(1) : name;
}

/// "layer4" and "layer4.*" name "layer4.0.conv1.weight" and "/layer4/layer4.0/conv1/Conv" too.
bool names(const std::string& pattern, const std::string& name) {
  if (pattern == name || matches_pattern(pattern, name) || matches_pattern(pattern, dotted(name)))
    return true;
  // A number such as "3" must be the whole name, and does not match "features.3".
  return pattern.find_first_not_of("0123456789") != std::string::npos &&
         format(".{}.", dotted(name)).find(format(".{}.", dotted(pattern))) != std::string::npos;
}

/// The node's name, prefixed by its module's, which is the last but one of its scopes.
std::string full_name(const Node& node) {
  const std::string_view modules =
      std::string_view(node.scopes).substr(0, node.scopes.rfind("', '"));
  const std::string_view module = modules.substr(modules.rfind('\'') + 1);
  return module.empty() ? node.name : format("{}.{}", module, node.name);
}

/// Matches the names in flags against weights.
class NameMatcher {
 public:
  NameMatcher(const Outline& outline, const std::vector<Weight>& weights, const WeightFlags& flags)
      : outline_(outline) {
    Strings known;
    for (const Value& value : outline.graph.values) {
      if (value.role == Role::constant) known.push_back(value.name);
    }
    for (const Node& node : outline.graph.nodes)
      known.insert(known.end(), {node.name, full_name(node)});
    known_ = {known.begin(), known.end()};
    for (const Strings* list : {&flags.only, &flags.freeze}) {
      for (const std::string& pattern : *list) {
        if (std::ranges::any_of(known, [&](const std::string& n) { return fits(pattern, n); }))
          continue;
        fail("{} '{}' names no weight and no node of the model{}{}",
             list == &flags.only ? "--only" : "--freeze", pattern,
             known.empty() ? "" : format("; the nearest is '{}'", nearest_name(pattern, known)),
             weights.empty() ? "" : format(". Its last weight is '{}'", name_of(weights.back())));
      }
    }
  }

  const std::string& name_of(const Weight& weight) const {
    return outline_.graph.values[weight.id].name;
  }

  /// Whether one of `patterns` is the weight's name.
  bool spells(std::span<const std::string> patterns, const Weight& weight) const {
    return std::ranges::count(patterns, name_of(weight)) > 0;
  }

  /// Whether one of `patterns` is the weight's name, or matches all of it.
  bool lists(const Strings& patterns, const Weight& weight) const {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return pattern == name_of(weight) || matches_pattern(pattern, name_of(weight));
    });
  }

  /// Whether one of `patterns` names the weight, a node that reads it, or an If, Loop or Scan
  /// around such a node.
  bool covers(std::span<const std::string> patterns, const Weight& weight) const {
    if (weight.kind == Kind::doubtful) return spells(patterns, weight);
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return fits(pattern, name_of(weight)) ||
             std::ranges::any_of(weight.nodes, [&](int i) { return fits_node(pattern, i); });
    });
  }

 private:
  /// A pattern that is exactly the name of something matches only that.
  bool fits(const std::string& pattern, const std::string& name) const {
    return known_.contains(pattern) ? name == pattern : names(pattern, name);
  }

  bool fits_node(const std::string& pattern, int i) const {
    if (i < 0) return false;
    const Node& node = outline_.graph.nodes[i];
    return fits(pattern, node.name) || fits(pattern, full_name(node)) ||
           fits_node(pattern, outline_.parents[i]);
  }

  const Outline& outline_;
  std::set<std::string> known_;
};

void note_list(std::string_view heading, Strings items, Progress& progress) {
  constexpr std::size_t max_shown = 4;
  if (items.empty()) return;
  const std::size_t more = items.size() - std::min(items.size(), max_shown);
  items.resize(items.size() - more);
  progress.note(
      format("{}: {}{}", heading, join(items), more > 0 ? format(" and {} more", more) : ""));
}

void note_tied(const Graph& graph, const std::vector<Weight>& weights, Progress& progress) {
  Strings tied;
  for (const Weight& weight : weights) {
    const Value& value = graph.values[weight.id];
    if (weight.kind == Kind::layer && !is_row(value.data) && weight.nodes.size() > 1)
      tied.push_back(value.name);
  }
  note_list(
      "several layers share these, and will after training; if an exporter merged them for "
      "being equal, export layers that differ",
      tied, progress);
}

void note_unused_names(const NameMatcher& matcher, const std::vector<Weight>& weights,
                       const Strings& only, Progress& progress) {
  Strings statistics;
  for (const Weight& weight : weights) {
    if (weight.is_statistic() && matcher.lists(only, weight))
      statistics.push_back(matcher.name_of(weight));
  }
  Strings idle = only;
  std::erase_if(idle, [&](const std::string& pattern) {
    return std::ranges::any_of(weights,
                               [&](const Weight& w) { return matcher.covers({&pattern, 1}, w); });
  });
  note_list("left out, as running statistics, which follow the data and have no gradient",
            statistics, progress);
  note_list("left out, as they have no float32 weights", idle, progress);
}

void refuse_unsure(const Strings& unsure, const Strings& only) {
  const std::string list = join(unsure, ",");
  const bool is_one = unsure.size() == 1;
  require(unsure.empty(),
          "the file does not tell whether {} learned, as a position embedding is, or fixed, as "
          "anchors are: {}. Give --only '{},{}' to train {}, or --freeze '{}' to leave {} alone",
          is_one ? "this table is" : "these tables are", join(unsure),
          only.empty() ? "*" : join(only, ","), list, is_one ? "it" : "them", list,
          is_one ? "it" : "them");
}

/// Whether the BatchNorm that owns `statistic` is to use the batch's statistics. It does if its
/// scale or shift is trained. One that has neither of its own does unless it is frozen; if `only`
/// is given and does not name it, it follows the layer before it.
bool uses_batch_statistics(const Graph& graph, const NameMatcher& matcher,
                           const std::vector<Weight>& weights, const std::set<ValueId>& chosen,
                           const WeightFlags& flags, const Weight& statistic) {
  const Node& norm = graph.nodes[statistic.layer];
  if (!is_float_constant(graph, norm.input(3)) || !is_float_constant(graph, norm.input(4)))
    return false;
  if (chosen.contains(norm.input(1)) || chosen.contains(norm.input(2))) return true;
  const Weight* before = nullptr;
  int made_up = 0;
  bool is_named = false;
  for (const Weight& weight : weights) {
    if (weight.kind == Kind::layer && (before == nullptr || weight.layer < statistic.layer))
      before = &weight;
    if (weight.layer != statistic.layer) continue;
    if (matcher.covers(flags.freeze, weight)) return false;
    is_named = is_named || matcher.covers(flags.only, weight);
    if (!weight.is_statistic() && weight.verdict == Verdict::fixed &&
        is_initial_value(graph.values[weight.id].data))
      ++made_up;
  }
  return made_up == 2 &&
         (flags.only.empty() || is_named || (before != nullptr && chosen.contains(before->id)));
}

}  // namespace

std::vector<Weight> choose_weights(const Outline& outline, const std::vector<Weight>& weights,
                                   const WeightFlags& flags, Progress& progress) {
  const Graph& graph = outline.graph;
  const auto& [only, freeze] = flags;
  const NameMatcher matcher(outline, weights, flags);
  note_unused_names(matcher, weights, only, progress);
  std::set<ValueId> chosen;
  std::map<Verdict, Strings> left;
  for (const Weight& weight : weights) {
    const bool is_asked = only.empty() || matcher.covers(only, weight);
    if (weight.is_statistic() || !is_asked || matcher.covers(freeze, weight)) continue;
    const Verdict verdict = weight.verdict;
    if (verdict == Verdict::learned ||
        (verdict == Verdict::fixed && matcher.spells(only, weight)) ||
        (verdict == Verdict::unsure && matcher.lists(only, weight))) {
      chosen.insert(weight.id);
    } else if (verdict != Verdict::fixed ||
               (weight.kind != Kind::doubtful && !is_initial_value(graph.values[weight.id].data))) {
      left[verdict].push_back(matcher.name_of(weight));
    }
  }
  refuse_unsure(left[Verdict::unsure], only);
  require(!chosen.empty(), "{}",
          only.empty() && freeze.empty()
              ? "the model has no float32 weights to train; export it in float32, or if it is "
                "quantized, train the float model and quantize that"
              : "--only and --freeze leave no weight to train");
  require(left[Verdict::other_type].empty(),
          "only float32 weights can be trained, and these have another type: {}. Export the model "
          "in float32, or give them to --freeze, or the others to --only",
          join(left[Verdict::other_type], ","));
  note_list("left alone as fixed tables, unless --only gives their names", left[Verdict::fixed],
            progress);
  std::vector<Weight> result = weights;
  std::erase_if(result, [&](const Weight& weight) {
    return weight.is_statistic()
               ? !uses_batch_statistics(graph, matcher, weights, chosen, flags, weight)
               : !chosen.contains(weight.id);
  });
  note_tied(graph, result, progress);
  return result;
}

bool could_choose(const Outline& outline, const std::vector<Weight>& weights,
                  const WeightFlags& flags, const Strings& trained) {
  const NameMatcher matcher(outline, weights, flags);
  return std::ranges::all_of(weights, [&](const Weight& weight) {
    const bool is_asked = (flags.only.empty() || matcher.covers(flags.only, weight)) &&
                          !matcher.covers(flags.freeze, weight);
    if (matcher.spells(trained, weight)) return is_asked || weight.kind == Kind::other;
    const Node& layer = outline.graph.nodes[weight.layer];
    const bool is_plain = weight.kind == Kind::layer && weight.verdict == Verdict::learned &&
                          outline.parents[weight.layer] < 0 && layer.input(1) == weight.id;
    return !(is_plain && is_asked);
  });
}

}  // namespace skerry::training
