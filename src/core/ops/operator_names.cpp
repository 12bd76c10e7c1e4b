#include "core/ops/operator_names.h"

#include "core/base/patterns.h"
#include "core/ops/registry.h"

namespace skerry::ops {

void require_operator(const std::string& op) {
  if (find_definition(op) != nullptr) return;
  Strings known;
  for (const Family& family : families()) {
    for (const Definition& definition : family.table) {
      if (!definition.name.starts_with("skerry.")) known.emplace_back(definition.name);
    }
  }
  fail("there is no operator '{}'; the nearest is '{}'", op, nearest_name(op, known));
}

}  // namespace skerry::ops
