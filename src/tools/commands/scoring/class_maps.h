#pragma once

// For an output such as [N, C, H, W] or [N, T, C], which has a class for each place.

#include <functional>

#include "tools/commands/scoring/task.h"

namespace skerry {

/// What may tell the axis of the classes where the truth's shape does not. These count all of the
/// output's axes, as the user does.
struct AxisClues {
  std::optional<int> given;  ///< `--class-axis`
  bool by_rows = true;       ///< Whether axis 0 counts samples
  std::function<std::optional<int>()> last_layer;
};

/// The axis is in doubt, or `--class-axis` cannot be right. No other form of truth may be tried.
struct AxisError : Error {
  using Error::Error;
};

/// The axis of `ending.sample` that `--class-axis` names, if it was given.
std::optional<int> given_axis(const training::Ending& ending, const AxisClues& clues);

/// Describes a truth whose samples have that shape, or any shape if the data's sizes vary.
ValueInfo truth_info(DType dtype, Shape shape, const training::Ending& ending,
                     const ModelInfo& model, const Dataset& data);

/// Throws unless the first sample has that shape, which open sizes do not ensure.
void check_first_shape(const Dataset& truth, const Shape& wanted);

/// Finds the axis of the classes for `task.objective.ending`, and opens the truth into `task`.
void open_class_maps(Task& task, const DataPath& path, const ModelInfo& model, const Dataset& data,
                     const AxisClues& clues);

}  // namespace skerry
