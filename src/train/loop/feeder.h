#pragma once

#include <future>

#include "core/base/batch_source.h"
#include "core/base/progress.h"
#include "train/autodiff/batch.h"

namespace skerry::training {

/// Brings a source's batches to where a step runs, so that a device does not wait for them.
///
/// A device has a **store**: one tensor for each input, with a sample in each row, from which the
/// step gathers its batch. At first that has room for two batches, and another thread fills one
/// half while the step reads the other. After `load_all` it holds the whole set. The step's graph
/// is the same either way, and so are its results. Batches that are not rows of equal shape, such
/// as padded ones, are only read ahead, and the step uploads them.
class Feeder {
 public:
  /// No batch has more than `batch_size` samples. `device` may be null, and must outlive this.
  Feeder(std::shared_ptr<const BatchSource> source, const Backend* device, Index batch_size)
      : source_(std::move(source)),
        device_(device),
        batch_size_(std::min(batch_size, source_->size())) {}

  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;

  /// The batch is valid until the next call. `next` gives the samples of that call, or none.
  Batch take(const Ints& samples, FunctionRef<Ints()> next);

  /// After a `take`: loads the whole set onto the device, if it needs at most `room` bytes and that
  /// pays for `reads` more samples. Gives the bytes that this took. Only the first call tries.
  Index load_all(Index room, Index reads, Progress& progress);

 private:
  Batch fetch(const Ints& samples);
  bool fits_store(const Tensors& tensors) const;
  Tensors make_store(const Tensors& like, Index rows) const;
  void put(const Tensors& tensors, Index count, const Tensors& store, Index first_row);

  const std::shared_ptr<const BatchSource> source_;
  const Backend* const device_;
  const Index batch_size_;

  // While `ahead_` is at work, it alone uses these.
  Tensors store_;
  bool has_tried_all_ = false;
  bool has_all_ = false;
  Index next_half_ = 0;
  Staging staging_;
  Index staging_bytes_ = 0;

  Ints samples_ahead_;
  std::future<Batch> ahead_;  // Last, since its destructor waits for the thread
};

}  // namespace skerry::training
