#pragma once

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

}  // namespace skerry
