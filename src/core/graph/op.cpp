#include "core/graph/op.h"

#include <algorithm>

namespace skerry {
namespace {

#define SKERRY_NAME(kind) #kind,
#define SKERRY_FULL_NAME(kind, name) name,
constexpr std::string_view op_names[] = {"", SKERRY_OPS(SKERRY_NAME, SKERRY_FULL_NAME)};
#undef SKERRY_NAME
#undef SKERRY_FULL_NAME

}  // namespace

OpType::OpType(std::string_view name) {
  const auto* found = std::ranges::find(op_names, name);
  if (found == std::end(op_names)) {
    other_name_ = name;
  } else {
    kind_ = static_cast<Op>(found - op_names);
  }
}

std::string_view OpType::name() const {
  return kind_ == Op::other ? other_name_ : op_names[static_cast<int>(kind_)];
}

bool OpType::is_any_of(std::initializer_list<Op> kinds) const {
  return std::ranges::count(kinds, kind_) > 0;
}

}  // namespace skerry
