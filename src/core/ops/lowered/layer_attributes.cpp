#include "core/ops/lowered/layer_attributes.h"

namespace skerry::ops {

Filter read_filter(const Attributes& a) {
  const Ints v = a.ints("filter");
  return {v[0], v[1], v[2], Ints(v.begin() + 3, v.end()), a.flag("filter_axis")};
}

void write_filter(Attributes& a, const Filter& filter) {
  Ints v = {filter.groups, filter.out_channels, filter.in_channels};
  v.insert(v.end(), filter.kernel.begin(), filter.kernel.end());
  a.set({"filter", std::move(v)});
}

void nest(Attributes& whole, std::string_view prefix, const Attributes& part) {
  for (Attribute attribute : part) {
    attribute.name.insert(0, prefix);
    whole.set(std::move(attribute));
  }
}

Attributes nested(const Attributes& whole, std::string_view prefix) {
  Attributes part;
  for (Attribute attribute : whole) {
    if (!attribute.name.starts_with(prefix)) continue;
    attribute.name.erase(0, prefix.size());
    part.set(std::move(attribute));
  }
  return part;
}

}  // namespace skerry::ops
