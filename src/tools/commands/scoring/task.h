#pragma once

#include <functional>

#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"
#include "train/model/loss.h"

namespace skerry {

/// The truth of some samples, in one of two forms.
struct Truth {
  Tensor classes;  ///< One class for each sample, in a small integer type
  std::shared_ptr<const Dataset> arrays;
  Index map_classes = 0;  ///< The number of classes, if `arrays` has a class for each pixel or step
};

/// What is to be learned, as the model's output, the truth and the flags decide it.
struct LearningTask {
  training::Objective objective;
  Labels labels;
  Index classes = 0;  ///< Their number, if each sample has one class
  bool new_head = false;
  Truth truth;  ///< Of the training data
};

/// Opens the truth for `data`, in the form that the task needs.
Truth open_truth(const LearningTask& task, const DataPath& path, const Dataset& data);

/// Batches of `data` with the truth as their last tensor. The truth is never padded.
std::shared_ptr<const BatchSource> with_truth(std::shared_ptr<const Dataset> data, Truth truth,
                                              training::Loss loss, Index fixed_batch_size);

/// Throws unless every class in `maps` is below `classes`. `maps` is `truth.read(samples)[0]`.
void check_classes(const Tensor& maps, Index classes, const Dataset& truth,
                   std::span<const Index> samples);

// Masks as the truth for an output that has a value for each pixel.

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

// Finds the class axis of an output such as [N, C, H, W] or [N, T, C], which classifies each pixel
// or each step of a sequence.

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
