#pragma once

#include <optional>
#include <span>

#include "core/base/runnable.h"
#include "core/base/shape.h"

namespace skerry {

/// Samples for a model, in any order and grouping. Several threads may call `read` at once.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// The number of samples: at least one.
  virtual Index size() const = 0;

  /// The number of samples that every batch must have, or 0 if the caller chooses.
  virtual Index fixed_batch_size() const = 0;

  /// One tensor for each input of the model, in its order. Fewer samples than a fixed batch size
  /// are filled up with copies of the last, whose results the caller drops.
  virtual Tensors read(std::span<const Index> samples) const = 0;

  /// The `count` samples from `first` on.
  Tensors read_range(Index first, Index count) const {
    std::vector<Index> samples(count);
    for (Index& sample : samples) sample = first++;
    return read(samples);
  }
};

/// Which of the `samples` in `batch` is the first to hold NaN, if one does.
std::optional<Index> first_with_nan(const Tensor& batch, Index samples = 1);

}  // namespace skerry
