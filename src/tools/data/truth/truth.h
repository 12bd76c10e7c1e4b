#pragma once

#include <vector>

#include "tools/data/dataset.h"
#include "tools/data/files/data_file.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// Which of an archive's arrays is the truth: the only one, or the one with a usual name such as
/// `y`. Throws if several have one, or none does.
std::string truth_key(const std::vector<std::string>& keys);

/// Opens the array `chosen` of a `.npz` file, or else the one of `truth_key`. Other kinds of file
/// have one array.
FileArray open_truth_array(const Blob& file, FileKind kind, const std::string& chosen);

/// The class of each sample of `data`, from the file at `path`; or, if `path` is empty, from the
/// class folders. `labels` may be empty. Every class is checked to be below `class_count`, the
/// number of the model's scores, unless that is 0 for unknown.
std::vector<Index> read_truth(const DataPath& path, const Dataset& data, const Labels& labels,
                              Index class_count = 0);

/// The class of each sample, from a text of one class a line or a table of file name and class.
std::vector<Index> parse_truth_text(ByteSpan bytes, const Dataset& data, const Labels& labels);

}  // namespace skerry
