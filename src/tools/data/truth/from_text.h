#pragma once

#include "core/platform/files/blob.h"
#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// The class of each sample, from a text of one class a line or a table of file name and class.
std::vector<Index> parse_truth_text(ByteSpan bytes, const Dataset& data, const Labels& labels);

/// The place of the 1 in a one-hot row. Empty for other rows.
std::optional<Index> hot_class(std::span<const double> row);

}  // namespace skerry
