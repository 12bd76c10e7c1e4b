#include "skerry/tensor.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/graph/cache_memory.h"
#include "core/platform/memory.h"

namespace skerry {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  require(dtype != DType::undefined && dtype != DType::sequence, "cannot make a tensor of type {}",
          dtype);
  check_tensor_size(byte_size());
  std::shared_ptr<std::byte> block = allocate(byte_size());
  data_ = block.get();
  owner_ = std::move(block);
  if (dtype == DType::string) std::ranges::fill(values<std::string_view>(), std::string_view());
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  std::fill_n(tensor.data_, tensor.byte_size(), std::byte{0});
  return tensor;
}

Tensor Tensor::view(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  tensor.owner_ = plain_owner(std::move(owner));
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, Shape shape, const void* data, std::size_t count) {
  require(element_count(shape) == static_cast<Index>(count), "{} values do not fill the shape {}",
          count, shape);
  return view(dtype, std::move(shape), data).clone();
}

Tensor Tensor::of_strings(Shape shape, std::vector<std::string> values) {
  require(element_count(shape) == std::ssize(values), "{} strings do not fill the shape {}",
          values.size(), shape);
  struct Storage {
    std::vector<std::string> text;
    std::vector<std::string_view> views;
  };
  const auto storage = std::make_shared<Storage>();
  storage->text = std::move(values);
  storage->views.assign(storage->text.begin(), storage->text.end());
  return view(DType::string, std::move(shape), storage->views.data(), storage);
}

Tensor Tensor::of_sequence(std::vector<Tensor> items) {
  for (Tensor& item : items) {
    if (item.capacity() > 0) item = item.clone();
  }
  const auto storage = std::make_shared<std::vector<Tensor>>(std::move(items));
  return view(DType::sequence, {std::ssize(*storage)}, storage->data(), storage);
}

Tensor Tensor::clone() const {
  if (!has_value()) return {};
  if (dtype_ == DType::string) {
    const auto views = values<std::string_view>();
    return of_strings(shape_, std::vector<std::string>(views.begin(), views.end()));
  }
  if (dtype_ == DType::sequence) {
    std::vector<Tensor> items;
    for (const Tensor& item : values<Tensor>()) items.push_back(item.clone());
    return of_sequence(std::move(items));
  }
  Tensor copy(dtype_, shape_);
  if (const Index stored_rows = capacity()) {
    const auto row = shape_.back() * static_cast<Index>(size_of(dtype_));
    const Index rows = shape_.end()[-2];
    for (Index i = 0; i < size_ / (rows * shape_.back()); ++i)
      std::copy_n(data_ + i * stored_rows * row, rows * row, copy.data_ + i * rows * row);
  } else {
    std::copy_n(data_, byte_size(), copy.data_);
  }
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(element_count(shape) == size_, "cannot reshape {} to {}", shape_, shape);
  const auto keeps_matrices = [&] {
    return shape.size() >= 2 && std::equal(shape.end() - 2, shape.end(), shape_.end() - 2);
  };
  if (capacity() > 0 && !keeps_matrices()) return clone().reshaped(std::move(shape));
  Tensor tensor = view(dtype_, std::move(shape), data_);
  tensor.owner_ = owner_;
  return tensor;
}

void Tensor::expect(DType dtype) const {
  require(dtype == dtype_, "expected elements of type {}, but got {}", dtype, dtype_);
  require(capacity() == 0, "a growing cache is not dense; take its clone() first");
}

}  // namespace skerry
