#include "tools/commands/quantize/spooled_feeds.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/interrupt.h"
#include "core/runtime/inputs.h"
#include "tools/commands/files/spool.h"

namespace skerry {
namespace {

/// The size of the first axis that all tensors share, or 0.
Index shared_rows(const Tensors& feed) {
  const auto rows = [](const Tensor& tensor) { return tensor.rank() > 0 ? tensor.shape()[0] : 0; };
  const auto differs = [&](const Tensor& tensor) { return rows(tensor) != rows(feed[0]); };
  return feed.empty() || std::ranges::any_of(feed, differs) ? 0 : rows(feed[0]);
}

class SpooledFeeds final : public Dataset {
 public:
  SpooledFeeds(const FeedStream& next, const ModelInfo& model, const std::filesystem::path& folder,
               bool by_rows)
      : spool_(folder), by_rows_(by_rows) {
    for (Index count = 0;; ++count) {
      check_interrupt();
      try {
        const std::optional<Tensors> feed = next(model);
        if (!feed) break;
        check_inputs(model, *feed);
        add(*feed, count, model);
      } catch (const Error& error) {
        fail("samples[{}]: {}", count, error.what());
      }
    }
    require(!samples_.empty(),
            "there are no samples; a reader or generator that was used before may be at its end");
    if (!by_rows_) return;
    batch_size_ = layouts_.size() == 1 ? 0 : 1;
    for (const ValueInfo& input : model.inputs) {
      if (input.shape && input.shape->front().size > 0) batch_size_ = input.shape->front().size;
    }
  }

  Index size() const override { return std::ssize(samples_); }
  Index fixed_batch_size() const override { return batch_size_; }

  Tensors read(std::span<const Index> samples) const override {
    const Index count = std::max(std::ssize(samples), batch_size_);
    const std::size_t layout = samples_.at(samples[0]).layout;
    Tensors tensors;
    Index offset = 0;
    for (auto [dtype, shape] : layouts_[layout]) {
      if (by_rows_) shape[0] = count;
      Tensor& tensor = tensors.emplace_back();
      if (dtype == DType::undefined) continue;
      tensor = Tensor(dtype, shape);
      const Index bytes = static_cast<Index>(tensor.byte_size()) / count;
      std::byte* out = tensor.bytes();
      for (Index i = 0; i < count; ++i) {
        const Sample& sample = samples_.at(samples[std::min(i, std::ssize(samples) - 1)]);
        require(sample.layout == layout, "samples of different shapes cannot share a batch");
        spool_.read({sample.offset + offset, bytes}, [&](std::span<const std::byte> piece) {
          out = std::ranges::copy(piece, out).out;
        });
      }
      offset += bytes;
    }
    return tensors;
  }

  std::string name(Index sample) const override {
    return format("samples[{}]", samples_.at(sample).feed);
  }
  std::filesystem::path file(Index /*sample*/) const override { return {}; }

 private:
  /// The type and shape of each input in one sample.
  using Layout = std::vector<std::pair<DType, Shape>>;

  struct Sample {
    Index feed;
    Index offset;
    std::size_t layout;
  };

  void add(const Tensors& feed, Index position, const ModelInfo& model) {
    if (position == 0) by_rows_ = by_rows_ && shared_rows(feed) > 0;
    const Index rows = by_rows_ ? shared_rows(feed) : 1;
    require(rows > 0, "its inputs should all have the same number of rows, and at least one");
    Layout layout;
    for (const Tensor& tensor : feed) {
      require(tensor.dtype() != DType::string && tensor.dtype() != DType::sequence,
              "the input '{}' is of type {}, but samples must hold numbers",
              model.inputs[layout.size()].name, tensor.dtype());
      layout.emplace_back(tensor.dtype(), tensor.shape());
      if (by_rows_) layout.back().second[0] = 1;
    }
    if (layouts_.empty() || layouts_.back() != layout) layouts_.push_back(std::move(layout));
    for (Index row = 0; row < rows; ++row) {
      samples_.push_back({position, spool_.append({}).offset, layouts_.size() - 1});
      for (const Tensor& tensor : feed) {
        if (!tensor.has_value()) continue;
        const std::size_t bytes = tensor.byte_size() / rows;
        spool_.append({tensor.bytes() + row * bytes, bytes});
      }
    }
  }

  Spool spool_;
  bool by_rows_;
  Index batch_size_ = 1;
  std::vector<Layout> layouts_;
  std::vector<Sample> samples_;
};

}  // namespace

std::unique_ptr<Dataset> spool_feeds(const FeedStream& next, const ModelInfo& model,
                                     const std::filesystem::path& folder, bool by_rows) {
  return std::make_unique<SpooledFeeds>(next, model, folder, by_rows);
}

}  // namespace skerry
