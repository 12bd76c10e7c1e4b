#pragma once

#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"
#include "train/model/loss.h"

namespace skerry {

/// The truth of some samples, in one of two forms.
struct Truth {
  Tensor classes;  ///< One a sample, in a narrow type
  std::shared_ptr<const Dataset> arrays;
  Index map_classes = 0;  ///< How many there are, if `arrays` has a class for each place
};

/// What is to be learned, as the model's output, the truth and the flags decide it.
struct Task {
  training::Objective objective;
  Labels labels;
  Index classes = 0;  ///< If each sample has one
  bool new_head = false;
  Truth truth;  ///< Of the training data
};

/// For other data than the task was found on.
Truth open_truth(const Task& task, const DataPath& path, const Dataset& data);

/// Batches of `data` with the truth as their last tensor. The truth is never padded.
std::shared_ptr<const BatchSource> with_truth(std::shared_ptr<const Dataset> data, Truth truth,
                                              training::Loss loss, Index fixed_batch_size);

}  // namespace skerry
