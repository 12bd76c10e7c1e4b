#pragma once

#include <string>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

/// For each class, the names that it goes by.
using ClassNames = std::vector<std::vector<std::string>>;

/// Throws if the index is out of range, or the class has other names already.
void put_class(ClassNames& classes, Index index, std::vector<std::string> names);

ClassNames labels_from_json(const std::string& text);
ClassNames labels_from_lines(std::string_view text);

}  // namespace skerry
