#include "targets/tda4vm/name_lists.h"

#include <algorithm>

#include "core/base/text.h"

namespace skerry::tda4vm {

NameLists::NameLists(const Model& model) {
  for (const Node& node : model.graph.nodes) names_.reserve(node.name);
  for (const Value& value : model.graph.values) names_.reserve(value.name);
  for (const ValueInfo& output : model.info.outputs) names_.reserve(output.name);
}

void NameLists::make_plain(std::string& name) {
  const std::string shown = printable(name);
  std::string plain = shown;
  std::ranges::replace_if(plain, [](char c) { return c == ',' || c == ' '; }, '_');
  if (plain == name) return;
  name = names_.make(plain);
  renamed_.push_back(format("{} is {}", shown, name));
}

std::string NameLists::note() const {
  if (renamed_.empty()) return "";
  return format(
      "\nTI's lists cannot hold commas, spaces or control characters, so in that model:\n\n  {}\n",
      join(renamed_, "\n  "));
}

}  // namespace skerry::tda4vm
