// Decoding a photo can take longer than running a model on it, and a small model's layers are too
// short to share between threads. So the threads take whole batches, a window of them at a time:
// they read each, and run it too if that suits the model. The trap is a failure, which must not
// overtake the batches before it. A batch that fails in a window is therefore left undone, and
// fails again in its turn.

#include "tools/commands/common/for_each_batch.h"

#include <algorithm>
#include <atomic>

#include "core/base/interrupt.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// A window ends at this many batches for each thread, or once its tensors take this many bytes.
constexpr Index most_batches_per_thread = 16;
constexpr Index most_window_bytes = Index{64} << 20;

/// As much of a batch as has been done.
struct StartedBatch {
  Index bytes() const {
    Index sum = 0;
    for (const Tensor& input : inputs) sum += static_cast<Index>(input.byte_size());
    for (const Tensor& output : outputs) sum += static_cast<Index>(output.byte_size());
    return sum;
  }

  Tensors inputs;
  Tensors outputs;
};

class BatchRunner {
 public:
  BatchRunner(const CommandModel& model, const Dataset& data) : model_(model), data_(data) {}

  /// Starts the batches from the sample `first` on, and gives at least one.
  std::vector<StartedBatch> start_window(Index first) const {
    const Index threads = model_.pool().threads();
    const Index count =
        std::min(divide_up(data_.size() - first, step_), most_batches_per_thread * threads);
    const Index workers = std::min({threads, count, most_window_bytes / largest_bytes_});
    if (first == 0 || workers <= 1) return std::vector<StartedBatch>(1);
    // With fewer batches, some threads would be idle for much of the time.
    const bool runs = runs_in_parallel_ && workers == threads && count >= 2 * threads;

    std::vector<StartedBatch> window(count);
    std::atomic<Index> next = 0;
    std::atomic<Index> bytes = 0;
    model_.pool().run(workers, [&](Index /*task*/, int /*worker*/) {
      try {
        for (Index i = 0; bytes < most_window_bytes && (i = next++) < count;) {
          start(first + i * step_, runs, window[i]);
          bytes += window[i].bytes();
        }
      } catch (...) {
        next = count;  // Only the caller's thread sees an interruption
        throw;
      }
    });
    window.resize(std::min<Index>(next, count));
    return window;
  }

  Batch finish(Index first, StartedBatch batch) {
    if (batch.inputs.empty()) batch.inputs = read(first);
    try {
      if (batch.outputs.empty()) batch.outputs = model_.unguarded()->run(batch.inputs);
      model_.guard.add(batch.inputs);
    } catch (const Error& error) {
      fail("cannot run {}'{}': {}", step_ > 1 ? "the batch from " : "",
           printable(data_.name(first)), error.what());
    }
    largest_bytes_ = std::max(largest_bytes_, batch.bytes());
    if (first == 0) {
      runs_in_parallel_ = data_.size() > step_ && model_.suits_parallel_runs(batch.inputs);
      for (const Tensor& input : batch.inputs) first_shapes_.push_back(input.shape());
    }
    return {first, samples_from(first), step_, std::move(batch.outputs)};
  }

 private:
  Index samples_from(Index first) const { return std::min(step_, data_.size() - first); }
  Tensors read(Index first) const { return data_.read_range(first, samples_from(first)); }

  /// A run finds the pool busy with the window, and so stays on its own thread.
  void start(Index first, bool runs, StartedBatch& batch) const {
    check_interrupt();
    try {
      batch.inputs = read(first);
      if (runs && std::ranges::equal(batch.inputs, first_shapes_, {}, &Tensor::shape))
        batch.outputs = model_.unguarded()->run(batch.inputs);
    } catch (const Error&) {
      batch = {};
    }
  }

  const CommandModel& model_;
  const Dataset& data_;
  // Unless the model fixes its batch size, a batch is one sample: samples may differ in size, and a
  // larger batch gains little on a CPU.
  const Index step_ = std::max<Index>(data_.fixed_batch_size(), 1);
  Index largest_bytes_ = 1;
  bool runs_in_parallel_ = false;
  std::vector<Shape> first_shapes_;
};

}  // namespace

void for_each_batch(const CommandModel& model, const Dataset& data, Progress& progress,
                    FunctionRef<void(const Batch&)> use) {
  BatchRunner runner(model, data);
  for (Index first = 0; first < data.size();) {
    for (StartedBatch& started : runner.start_window(first)) {
      check_interrupt();
      progress.update("Running", first, data.size());
      const Batch batch = runner.finish(first, std::move(started));
      use(batch);
      first += batch.count;
    }
  }
  progress.update("Running", data.size(), data.size());
}

}  // namespace skerry
