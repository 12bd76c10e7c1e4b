#include "targets/offload/compiler/denials.h"

#include <algorithm>

#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/ops/registry.h"
#include "targets/common/source_model.h"

namespace skerry::offload {
namespace {

/// Whether `name` is `stem`, or a name that the rewriter derives from it, such as "stem_2".
bool comes_from(std::string_view name, std::string_view stem) {
  return name == stem || (name.starts_with(stem) && name[stem.size()] == '_' &&
                          name.find_first_not_of("0123456789", stem.size() + 1) == name.npos);
}

void deny_operator(const Graph& graph, const quantization::OriginalNames& original,
                   const std::string& pattern, FallbackReasons& reasons, Progress& progress) {
  // The passes replace some operators, such as Upsample, but keep the node's name. So match by name
  // too.
  Strings stems;
  for (std::size_t i = 0; i < original.nodes.size(); ++i) {
    if (matches_pattern(pattern, original.operators[i])) stems.push_back(original.nodes[i]);
  }
  const std::set<std::string> old_names(original.nodes.begin(), original.nodes.end());
  bool found = false;
  for (const Node& node : graph.nodes) {
    const auto is_its = [&](const std::string& stem) {
      return old_names.contains(node.name) ? node.name == stem : comes_from(node.name, stem);
    };
    const bool holds_it = node.op == Op::Gelu && pattern == "Erf";  // A GELU is written with an Erf
    if (!matches_pattern(pattern, node.op.name()) && !holds_it &&
        std::ranges::none_of(stems, is_its))
      continue;
    reasons.try_emplace(node.name, "its operator is denied");
    found = true;
  }
  if (found) return;
  if (!stems.empty()) {
    return progress.warn(
        format("denying {} has no effect: each is folded into a neighbour or a "
               "constant before the model is split",
               printable(pattern)));
  }
  if (pattern.find_first_of("*?") == std::string::npos) ops::require_operator(pattern);
  progress.note(format("the model has no {} to deny", printable(pattern)));
}

}  // namespace

bool Denials::has_operator(const OpType& op) const {
  return std::ranges::any_of(
      operators, [&](const std::string& pattern) { return matches_pattern(pattern, op.name()); });
}

FallbackReasons denied_nodes(const Graph& graph, const quantization::OriginalNames& original,
                             const Denials& denials, Progress& progress) {
  FallbackReasons reasons;
  const std::vector<bool> denied =
      quantization::named_nodes(graph, original, denials.nodes, quantization::Folded::passed_over);
  const std::vector<bool> allowed = quantization::named_nodes(graph, original, denials.only_nodes);
  for (const Node& node : graph.nodes) {
    if (node.output() == no_value) continue;
    if (denied[node.output()]) {
      reasons[node.name] = "it is denied by name";
    } else if (!denials.only_nodes.empty() && !allowed[node.output()] &&
               !converts_quantization(node)) {
      reasons[node.name] = "it is not among the allowed nodes";
    }
  }
  for (const std::string& pattern : denials.operators)
    deny_operator(graph, original, pattern, reasons, progress);
  return reasons;
}

}  // namespace skerry::offload
