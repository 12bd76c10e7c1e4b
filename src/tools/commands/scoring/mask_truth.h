#pragma once

// Pictures as the truth for an output that is a map, and arrays in their place.

#include "tools/commands/scoring/task.h"

namespace skerry {

enum class MaskUse { none, classes, values };

/// What the truth at `path` is for an output whose sample has that shape, if no flag and no
/// softmax says: gray or palette masks are classes unless the output has one channel.
MaskUse use_of_masks(const DataPath& path, const Shape& sample, const Dataset& data);

/// The axis of `sample` that has the classes, if the truth is masks and their geometry tells.
std::optional<int> axis_of_masks(const DataPath& path, const Shape& sample, const Dataset& data);

/// Null unless the truth at `path` is masks, and the task takes maps.
std::shared_ptr<const Dataset> open_masks(const Task& task, const DataPath& path,
                                          const Dataset& data);

/// Arrays that are no masks are taken as they are. Throws if those of `truth` would have to be
/// cropped with the pictures of `data`.
void check_arrays_line_up(const Dataset& truth, const Dataset& data);

}  // namespace skerry
