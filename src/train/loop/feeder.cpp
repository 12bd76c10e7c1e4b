#include "train/loop/feeder.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/backend/transfer.h"
#include "core/base/interrupt.h"
#include "core/base/mapped.h"

namespace skerry::training {
namespace {

/// A set up to this size loads in a moment, and so is loaded even for a single epoch.
constexpr Index most_bytes_of_small_set = Index{256} << 20;

/// A set passes through the host's memory in parts of about this size.
constexpr Index bytes_loaded_at_once = Index{16} << 20;

/// A GPU's kernels count a tensor's elements, or its words, in 31 bits.
constexpr Index most_stored_words = 2'000'000'000;

Index row_bytes(const Tensor& rows) {
  return static_cast<Index>(rows.byte_size()) / rows.shape()[0];
}

bool has_rows_of_numbers(const Tensor& tensor) {
  return tensor.has_value() && tensor.dtype() != DType::string &&
         tensor.dtype() != DType::sequence && tensor.rank() > 0 && tensor.size() > 0;
}

/// Loading a set is optional. The memory may be in other use, and a bad sample is met again in its
/// turn.
bool succeeds(FunctionRef<void()> attempt) {
  try {
    attempt();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Batch Feeder::take(const Ints& samples, FunctionRef<Ints()> next) {
  const Index count = std::ssize(samples);
  if (has_all_ && count >= source_->fixed_batch_size())
    return {store_, Tensor::of({count}, samples)};
  if (has_all_ || device_ == nullptr) return {source_->read(samples)};

  if (samples != samples_ahead_) ahead_ = {};
  Batch batch = ahead_.valid() ? ahead_.get() : fetch(samples);
  samples_ahead_ = next();
  if (!samples_ahead_.empty())
    ahead_ = std::async(std::launch::async, [this] { return fetch(samples_ahead_); });
  return batch;
}

Batch Feeder::fetch(const Ints& samples) {
  const Index count = std::ssize(samples);
  Tensors tensors = source_->read(samples);
  // A source whose samples differ in size, or have no batch axis, fixes its batches at 1.
  const Index fixed = source_->fixed_batch_size();
  const auto is_batch = [&](const Tensor& x) {
    return has_rows_of_numbers(x) && x.shape()[0] == count;
  };
  if (fixed == 1 || count < fixed || !std::ranges::all_of(tensors, is_batch))
    return {std::move(tensors)};
  if (store_.empty()) store_ = make_store(tensors, 2 * batch_size_);
  if (!fits_store(tensors)) return {std::move(tensors)};

  Ints rows(count);
  std::iota(rows.begin(), rows.end(), next_half_ * batch_size_);
  put(tensors, count, store_, rows[0]);
  next_half_ ^= 1;
  return {store_, Tensor::of({count}, rows)};
}

bool Feeder::fits_store(const Tensors& tensors) const {
  return std::ranges::equal(tensors, store_, [](const Tensor& x, const Tensor& rows) {
    return has_rows_of_numbers(x) && x.dtype() == rows.dtype() &&
           std::ranges::equal(std::span(x.shape()).subspan(1), std::span(rows.shape()).subspan(1));
  });
}

Tensors Feeder::make_store(const Tensors& like, Index rows) const {
  return mapped(like, [&](const Tensor& tensor) {
    Shape shape = tensor.shape();
    shape[0] = rows;
    return allocate_on(device_, tensor.dtype(), shape);
  });
}

/// Copies the first `count` rows of each of `tensors`.
void Feeder::put(const Tensors& tensors, Index count, const Tensors& store, Index first_row) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Index bytes = count * row_bytes(store[i]);
    if (staging_bytes_ < bytes) {
      staging_ = device_->allocate_staging(bytes);
      staging_bytes_ = bytes;
    }
    std::copy_n(tensors[i].bytes(), bytes, staging_.bytes);
    const std::array buffers = {staging_.memory.get(), handle_of(store[i], device_), Handle{}};
    const Location from = {0};
    const Location to = {1, first_row * row_bytes(store[i])};
    device_->bind_copy(bytes)({*device_, buffers.data(), {&from, 1}, {&to, 1}, {2}});
  }
}

Index Feeder::load_all(Index room, Index reads, Progress& progress) {
  if (std::exchange(has_tried_all_, true)) return 0;
  if (ahead_.valid()) ahead_.wait();
  const Index size = source_->size();
  Index sample_bytes = 0;
  for (const Tensor& rows : store_) {
    const Index words = std::max(rows.size() / rows.shape()[0], row_bytes(rows) / 4);
    if (words > most_stored_words / size) return 0;
    sample_bytes += row_bytes(rows);
  }
  // Loading reads each sample while the device is idle, which pays only if they are used again.
  const Index bytes = sample_bytes * size;
  if (bytes == 0 || bytes > room || (reads <= size && bytes > most_bytes_of_small_set)) return 0;

  const Index fixed = source_->fixed_batch_size();
  const Index at_once = fixed > 0 ? fixed : divide_up(bytes_loaded_at_once, sample_bytes);
  const char* task = "Loading the data";
  Tensors all;
  bool is_whole = succeeds([&] { all = make_store(store_, size); });
  for (Index first = 0; is_whole && first < size; first += at_once) {
    check_interrupt();
    progress.update(task, first, size);
    const Index count = std::min(at_once, size - first);
    const auto has_count = [&](const Tensor& x) { return x.shape()[0] >= count; };
    Tensors part;
    is_whole = succeeds([&] { part = source_->read_range(first, count); }) && fits_store(part) &&
               std::ranges::all_of(part, has_count);
    if (is_whole) put(part, count, all, first);
  }
  progress.update(task, size, size);
  if (!is_whole) return 0;
  store_ = std::move(all);
  has_all_ = true;
  return bytes;
}

}  // namespace skerry::training
