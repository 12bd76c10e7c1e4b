#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace skerry {

/// Narrows `choices` to those that are `wanted`, unless none is.
template <class T, class Test>
void prefer(std::vector<T>& choices, const Test& wanted) {
  if (std::ranges::any_of(choices, wanted)) std::erase_if(choices, std::not_fn(wanted));
}

}  // namespace skerry
