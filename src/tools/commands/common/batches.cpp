#include "tools/commands/common/batches.h"

#include <algorithm>

#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "tools/commands/common/scaling.h"

namespace skerry {

bool Batch::is_by_sample(std::size_t output) const {
  const Tensor& tensor = outputs[output];
  return tensor.dtype() != DType::sequence && tensor.rank() > 0 &&
         tensor.shape()[0] == padded_count;
}

Tensor Batch::part(std::size_t output, Index offset, Index samples) const {
  const Tensor& whole = outputs[output];
  if (!is_by_sample(output) || samples == padded_count) return whole;
  Shape shape = whole.shape();
  shape[0] = samples;
  return Tensor::view(whole.dtype(), std::move(shape),
                      whole.bytes() + whole.byte_size() / padded_count * offset,
                      std::make_shared<Tensor>(whole));
}

std::unique_ptr<Dataset> open_inputs(const ModelOptions& options, const ModelInfo& model,
                                     Progress& progress) {
  std::unique_ptr<Dataset> data = open_dataset(options.inputs, model, data_options(options, model));
  for (const std::string& note : data->notes()) progress.note(note);
  if (const Index batch = data->fixed_batch_size(); batch > 1 && data->size() % batch != 0) {
    progress.note(
        format("the model takes {} samples at a time; copies fill up the last batch", batch));
  }
  return data;
}

void for_each_batch(const Runnable& model, const Dataset& data, Progress& progress,
                    FunctionRef<void(const Batch&)> use) {
  // Unless the model fixes its batch size, samples run one at a time: they may differ in size, and
  // a larger batch gains little on a CPU.
  const Index step = std::max<Index>(data.fixed_batch_size(), 1);
  for (Index first = 0; first < data.size(); first += step) {
    check_interrupt();
    progress.update("Running", first, data.size());
    Batch batch{first, std::min(step, data.size() - first), step};
    const Tensors inputs = data.read_range(first, batch.count);
    try {
      batch.outputs = model.run(inputs);
    } catch (const Error& error) {
      fail("cannot run {}'{}': {}", step > 1 ? "the batch from " : "", printable(data.name(first)),
           error.what());
    }
    use(batch);
  }
  progress.update("Running", data.size(), data.size());
}

void JoinedShape::add(const Shape& part, bool by_sample) {
  by_sample_ &= by_sample;
  if (by_sample_) rows_ += part[0];
  if (parts_++ == 0) part_ = part;
  if (!part_ || part_->size() != part.size()) {
    part_.reset();
    regular_ = false;
    return;
  }
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    if ((*part_)[axis] == part[axis]) continue;
    (*part_)[axis] = -1;
    // The last batch may be short.
    if (axis > 0 || !by_sample_) regular_ = false;
  }
}

std::optional<Shape> JoinedShape::shape() const {
  std::optional<Shape> shape = part_;
  if (shape && by_sample_) shape->front() = rows_;
  if (shape && stacked()) shape->insert(shape->begin(), parts_);
  return shape;
}

ValueInfo value_info(std::string name, DType dtype, const std::optional<Shape>& shape) {
  ValueInfo info{.name = std::move(name), .dtype = dtype};
  if (shape) {
    info.shape.emplace();
    for (const Index size : *shape) info.shape->push_back({size});
  }
  return info;
}

Batch run_sample(const Runnable& model, const Dataset& data, Index sample) {
  return {sample, 1, std::max<Index>(data.fixed_batch_size(), 1),
          model.run(data.read_range(sample, 1))};
}

}  // namespace skerry
