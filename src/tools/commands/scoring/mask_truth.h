#pragma once

// Masks as the truth for an output that has a value for each pixel.

#include "tools/commands/scoring/task.h"

namespace skerry {

enum class MaskUse { none, classes, values };

/// Whether the masks at `path` are classes or values, for when neither a flag nor a softmax
/// decides. `sample` is the shape of one output sample. Gray and palette masks are classes unless
/// the output has one channel.
MaskUse use_of_masks(const DataPath& path, const Shape& sample, const Dataset& data);

/// The axis of `sample` that has the classes, if the truth is masks and their geometry tells.
std::optional<int> axis_of_masks(const DataPath& path, const Shape& sample, const Dataset& data);

/// Null unless the truth at `path` is masks, and the task takes maps.
std::shared_ptr<const Dataset> open_masks(const LearningTask& task, const DataPath& path,
                                          const Dataset& data);

/// Only masks are cropped along with their images. Throws if `truth` holds other arrays that would
/// need that.
void check_arrays_line_up(const Dataset& truth, const Dataset& data);

}  // namespace skerry
