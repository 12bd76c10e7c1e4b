#include "tools/commands/common/batches.h"

#include <algorithm>
#include <cstring>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// Whether the entries for the padding equal the entry for the last real sample, along that axis.
bool shows_copies(const Tensor& output, std::size_t axis, const Batch& batch) {
  const Shape& shape = output.shape();
  if (shape[axis] != batch.padded_count) return false;
  const Index bytes = element_count(Shape(shape.begin() + axis + 1, shape.end())) *
                      static_cast<Index>(size_of(output.dtype()));
  const std::byte* end = output.bytes() + output.byte_size();
  for (const std::byte* block = output.bytes(); block < end; block += bytes * batch.padded_count) {
    const std::byte* last = block + (batch.count - 1) * bytes;
    if (std::memcmp(last, last + bytes, (batch.padded_count - batch.count) * bytes) != 0)
      return false;
  }
  return true;
}

/// The first axis may have the batch's size by chance, as in a square matrix that was transposed.
bool has_samples_elsewhere(const Tensor& output, const Batch& batch) {
  if (output.dtype() == DType::string || shows_copies(output, 0, batch)) return false;
  for (std::size_t axis = 1; axis < output.shape().size(); ++axis) {
    if (shows_copies(output, axis, batch)) return true;
  }
  return false;
}

}  // namespace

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
  if (shape) info.shape = mapped(*shape, [](Index size) { return Dimension{size}; });
  return info;
}

Batch run_sample(const Runnable& model, const Dataset& data, Index sample) {
  return {sample, 1, std::max<Index>(data.fixed_batch_size(), 1),
          model.run(data.read_range(sample, 1))};
}

void require_copies_removable(const Batch& batch, const ModelInfo& model) {
  if (batch.count == batch.padded_count) return;
  for (std::size_t i = 0; i < batch.outputs.size(); ++i) {
    const Tensor& output = batch.outputs[i];
    if (!output.has_value()) continue;
    require(batch.is_by_sample(i) && !has_samples_elsewhere(output, batch),
            "the model takes {0} samples at a time, but the last batch has {1}. Copies cannot fill "
            "it up, since the output '{2}' has no first axis of samples to take them out of; give "
            "a multiple of {0} samples, or export the model with an open batch axis",
            batch.padded_count, batch.count, printable(model.outputs[i].name));
  }
}

}  // namespace skerry
