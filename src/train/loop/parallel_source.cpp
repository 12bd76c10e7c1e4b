#include <algorithm>

#include "train/loop/loop.h"

namespace skerry::training {
namespace {

class ParallelSource final : public BatchSource {
 public:
  ParallelSource(std::shared_ptr<const BatchSource> source, std::shared_ptr<ThreadPool> pool)
      : source_(std::move(source)), pool_(std::move(pool)) {}

  Index size() const override { return source_->size(); }
  Index fixed_batch_size() const override { return 0; }

  Tensors read(std::span<const Index> samples) const override {
    Tensors batch = source_->read(samples.first(1));
    if (std::ranges::count(batch, DType::string, &Tensor::dtype) > 0) return source_->read(samples);
    const Tensors first = batch;
    for (Tensor& tensor : batch) {
      if (!tensor.has_value()) continue;
      Shape shape = tensor.shape();
      shape.at(0) = std::ssize(samples);
      tensor = Tensor(tensor.dtype(), shape);
    }
    pool_->run(std::ssize(samples), [&](Index row, int /*worker*/) {
      const Tensors parts = row == 0 ? first : source_->read(samples.subspan(row, 1));
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (!parts[i].has_value()) continue;
        require(parts[i].shape() == first[i].shape(),
                "samples {} and {} differ in size, so they cannot share a batch; give --shape",
                samples[0], samples[row]);
        const std::size_t bytes = parts[i].byte_size();
        std::copy_n(parts[i].bytes(), bytes, batch[i].bytes() + row * bytes);
      }
    });
    return batch;
  }

 private:
  std::shared_ptr<const BatchSource> source_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::shared_ptr<const BatchSource> read_in_parallel(std::shared_ptr<const BatchSource> source,
                                                    std::shared_ptr<ThreadPool> pool) {
  if (!source || source->fixed_batch_size() > 0 || pool->threads() == 1) return source;
  return std::make_shared<ParallelSource>(std::move(source), std::move(pool));
}

}  // namespace skerry::training
