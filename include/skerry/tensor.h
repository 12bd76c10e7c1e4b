#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "skerry/api.h"
#include "skerry/dtype.h"

namespace skerry {

using Shape = std::vector<std::int64_t>;

/// A row-major array, which is dense unless it has a `capacity`. Copies share their elements;
/// `clone` makes new ones.
class SKERRY_API Tensor {
 public:
  /// No value: what an empty ONNX optional holds.
  Tensor() = default;

  /// New elements, not initialised.
  Tensor(DType dtype, Shape shape);

  static Tensor zeros(DType dtype, Shape shape);

  /// Uses `data` without a copy. It must stay valid while `owner`, or else the tensor, lives.
  static Tensor view(DType dtype, Shape shape, const void* data,
                     std::shared_ptr<const void> owner = {});

  /// A copy of `values`, which must fill `shape`.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    static_assert(dtype_of<T> != DType::undefined,
                  "ONNX has no such element type: use float, std::int64_t or the like");
    return copy_of(dtype_of<T>, std::move(shape), values.data(), values.size());
  }

  static Tensor of_strings(Shape shape, std::vector<std::string> values);
  static Tensor of_sequence(std::vector<Tensor> items);

  bool has_value() const { return dtype_ != DType::undefined; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }

  const std::byte* bytes() const { return data_; }
  std::byte* bytes() { return data_; }

  /// What keeps the elements alive. Null for a view that was given none.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// 0 for a dense tensor. Otherwise it is a growing cache (see `SessionOptions`), whose matrices
  /// of the last two axes start this many rows apart. It must not be written to, and `clone` gives
  /// a dense copy.
  std::int64_t capacity() const;

  /// The elements. Throws `Error` unless they are dense, and of type `T`.
  template <class T>
  std::span<const T> values() const {
    expect(dtype_of<T>);
    return {reinterpret_cast<const T*>(data_), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<T> values() {
    expect(dtype_of<T>);
    return {reinterpret_cast<T*>(data_), static_cast<std::size_t>(size_)};
  }

  Tensor clone() const;

  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;

 private:
  friend struct CacheMemory;

  static Tensor copy_of(DType dtype, Shape shape, const void* data, std::size_t count);
  void expect(DType dtype) const;

  DType dtype_ = DType::undefined;
  Shape shape_;
  std::int64_t size_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

template <>
inline constexpr DType dtype_of<Tensor> = DType::sequence;

}  // namespace skerry
