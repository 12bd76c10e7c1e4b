#include "core/ops/eager.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/platform/memory.h"

namespace skerry::ops {
namespace {

/// Copies `rows` stretches of `size` bytes, which lie the given number of bytes apart.
void copy_rows(const std::byte* in, Index in_stride, std::byte* out, Index out_stride, Index rows,
               Index size) {
  for (Index row = 0; row < rows && size > 0; ++row) {
    std::copy_n(in + row * in_stride, size, out + row * out_stride);
  }
}

/// The bytes of the axes from `axis` on.
Index bytes_from(const Tensor& tensor, int axis) {
  return element_count(tensor.shape(), axis, tensor.rank()) *
         static_cast<Index>(size_of(tensor.dtype()));
}

/// Copying strings as bytes copies only their views. This gives the tensor its own characters.
Tensor with_own_text(Tensor tensor) {
  if (tensor.dtype() != DType::string) return tensor;
  check_tensor_size(footprint(tensor));
  return tensor.clone();
}

}  // namespace

const Tensor& plain_tensor(const Tensor& tensor, std::string_view what) {
  require(tensor.has_value() && tensor.dtype() != DType::sequence,
          "{} should be a tensor, but is {}", what,
          tensor.has_value() ? "a sequence" : "an empty optional");
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): operands outlive the call
}

std::span<const Tensor> items_of(const Evaluation& io, int i) {
  require(io[i].dtype() == DType::sequence, "input {} should be a sequence, but is a tensor", i);
  return io[i].values<Tensor>();
}

Index sole_integer(const Tensor& tensor, std::string_view what) {
  if (tensor.size() != 1 || !is_integer(tensor.dtype())) {
    fail("{} should be one integer, but is {}", what, type_text(tensor));
  }
  return to_ints(tensor)[0];
}

std::size_t footprint(const Tensor& tensor) {
  std::size_t bytes = tensor.byte_size();
  if (tensor.dtype() == DType::string) {
    for (const std::string_view text : tensor.values<std::string_view>()) bytes += text.size();
  } else if (tensor.dtype() == DType::sequence) {
    for (const Tensor& item : tensor.values<Tensor>()) bytes += sizeof(Tensor) + footprint(item);
  }
  return bytes;
}

Tensor make_sequence(Tensors items) {
  for (const Tensor& item : items) {
    require(plain_tensor(item, "an item of a sequence").dtype() == items[0].dtype(),
            "a sequence cannot hold both {} and {}", items[0].dtype(), item.dtype());
  }
  Tensor sequence = Tensor::of_sequence(std::move(items));
  check_tensor_size(footprint(sequence));
  return sequence;
}

Tensor part_of(const Tensor& whole, int axis, Index first, Index count) {
  Shape shape = whole.shape();
  shape[axis] = count;
  Tensor part(whole.dtype(), shape);
  const Index inner = bytes_from(whole, axis + 1);
  copy_rows(whole.bytes() + first * inner, bytes_from(whole, axis), part.bytes(), count * inner,
            element_count(shape, 0, axis), count * inner);
  return with_own_text(std::move(part));
}

Tensor layer_of(const Tensor& whole, int axis, Index position) {
  Shape shape = whole.shape();
  shape.erase(shape.begin() + axis);
  return part_of(whole, axis, position, 1).reshaped(std::move(shape));
}

Tensor joined(std::span<const Tensor> parts, int axis) {
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    Shape other = part.shape();
    if (other.size() == shape.size()) other[axis] = shape[axis];
    if (other != shape || part.dtype() != parts[0].dtype()) {
      fail("cannot join {} and {} along axis {}", type_text(parts[0]), type_text(part), axis);
    }
    shape[axis] = (Dim(shape[axis]) + part.shape()[axis]).value();
  }
  Tensor whole(parts[0].dtype(), shape);
  if (whole.size() == 0) return whole;
  std::byte* out = whole.bytes();
  for (const Tensor& part : parts) {
    const Index size = bytes_from(part, axis);
    copy_rows(part.bytes(), size, out, bytes_from(whole, axis), element_count(shape, 0, axis),
              size);
    out += size;
  }
  return with_own_text(std::move(whole));
}

void TensorStack::push(const Tensor& layer) {
  plain_tensor(layer, "a scan output");
  if (count_++ == 0) first_ = layer;
  if (layer.dtype() != first_.dtype() || layer.shape() != first_.shape()) {
    fail("cannot stack {} and {}: the type and shape must stay the same", type_text(first_),
         type_text(layer));
  }
  const bool has_text = layer.dtype() == DType::string && layer.size() > 0;
  footprint_ += footprint(layer) + (has_text ? sizeof(Tensor) : 0);
  check_tensor_size(footprint_);
  bytes_.insert(bytes_.end(), layer.bytes(), layer.bytes() + layer.byte_size());
  if (has_text) texts_.push_back(layer);
}

Tensor TensorStack::finish(Index axis, bool reversed) const {
  const int along = normalize_axis(axis, first_.rank() + 1);
  Shape shape = first_.shape();
  shape.insert(shape.begin() + along, count_);
  Tensor whole(first_.dtype(), shape);
  const Index rows = element_count(shape, 0, along);
  const Index size = bytes_from(first_, along);
  for (Index i = 0; i < count_ && whole.size() > 0; ++i) {
    copy_rows(bytes_.data() + i * rows * size, size,
              whole.bytes() + (reversed ? count_ - 1 - i : i) * size, count_ * size, rows, size);
  }
  return with_own_text(std::move(whole));
}

StringCollector::StringCollector(Shape shape)
    : shape_(std::move(shape)),
      footprint_(element_count(shape_) * (sizeof(std::string) + sizeof(std::string_view))) {
  check_tensor_size(footprint_);
  texts_.reserve(element_count(shape_));
}

void StringCollector::push(std::string text) {
  check_tensor_size(footprint_ += text.size());
  texts_.push_back(std::move(text));
}

}  // namespace skerry::ops
