#pragma once

// Finds the class axis of an output such as [N, C, H, W] or [N, T, C], which classifies each pixel
// or each step of a sequence.

#include <functional>

#include "tools/commands/scoring/task.h"

namespace skerry {

/// Hints to the class axis, for when the truth's shape leaves it open. They count all of the
/// output's axes, the batch too, as the user does.
struct AxisHints {
  std::optional<int> given;  ///< `--class-axis`
  bool by_rows = true;       ///< Whether axis 0 counts samples
  std::function<std::optional<int>()> last_layer;
};

/// The class axis is ambiguous, or `--class-axis` is wrong. A caller must not go on to try other
/// forms of truth.
struct AxisError : Error {
  using Error::Error;
};

/// The axis of `form.sample` that `--class-axis` names, if it was given.
std::optional<int> given_axis(const training::OutputForm& form, const AxisHints& hints);

/// Describes a truth whose samples have that shape, or any shape if the data's sizes vary.
ValueInfo truth_info(DType dtype, Shape shape, const training::OutputForm& form,
                     const ModelInfo& model, const Dataset& data);

/// Throws unless the first sample has that shape. A truth with open sizes accepts any shape when it
/// is opened.
void check_first_shape(const Dataset& truth, const Shape& wanted);

/// Finds the axis of the classes for `task.objective.form`, and opens the truth into `task`.
void open_class_maps(LearningTask& task, const DataPath& path, const ModelInfo& model,
                     const Dataset& data, const AxisHints& hints);

}  // namespace skerry
