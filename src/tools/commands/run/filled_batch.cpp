#include "tools/commands/run/filled_batch.h"

#include <cstring>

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
