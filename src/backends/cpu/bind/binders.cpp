#include "backends/cpu/bind/binders.h"

#include <unordered_map>

namespace skerry::cpu {

#define SKERRY_TABLE(name) Binders name();
#include "cpu_binders.inc"
#undef SKERRY_TABLE

namespace {

// Filled as the library loads, so that no later `fork` can find it half made.
const auto binders_by_type = [] {
  std::unordered_map<std::type_index, Kernel (*)(const ops::Operator&, Binding&)> map;
#define SKERRY_TABLE(name) \
  for (const auto& [op, bind] : name()) map.emplace(op, bind);
#include "cpu_binders.inc"
#undef SKERRY_TABLE
  return map;
}();

}  // namespace

Kernel CpuBackend::bind(const ops::Operator& op, skerry::Binding& io) const {
  Binding binding(io, *this);
  const auto found = binders_by_type.find(op.kernel_key());
  require(found != binders_by_type.end(), "the operator has no kernel");
  return found->second(op, binding);
}

}  // namespace skerry::cpu
