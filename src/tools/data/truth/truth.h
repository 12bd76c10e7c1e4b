#pragma once

#include <filesystem>
#include <vector>

#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// Which of an archive's arrays is the truth: the only one, or the one with a usual name such as
/// `y`. Throws if several have one, or none does.
std::string truth_key(const std::vector<std::string>& keys);

/// The class of each sample of `data`, from the file at `path`; or, if `path` is empty, from the
/// class folders. `labels` may be empty. Every class is checked to be below `class_count`, the
/// number of the model's scores, unless that is 0 for unknown.
std::vector<Index> read_truth(const DataPath& path, const Dataset& data, const Labels& labels,
                              Index class_count = 0);

}  // namespace skerry
