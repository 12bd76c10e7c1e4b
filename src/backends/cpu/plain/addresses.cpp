#include "backends/cpu/plain/addresses.h"

#include <algorithm>
#include <array>

namespace skerry::cpu {

Addresses Addresses::of_elements(const Shape& data, const Shape& indices, DType dtype, int axis) {
  Addresses a;
  a.dtype_ = dtype;
  a.shape_ = indices;
  a.strides_ = strides_of(data);
  a.tuple_.push_back({data[axis], a.strides_[axis]});
  a.strides_[axis] = 0;
  return a;
}

Addresses Addresses::of_tuples(const Shape& data, const Shape& indices, DType dtype,
                               int batch_axes) {
  const Shape strides = strides_of(data);
  const int end = batch_axes + static_cast<int>(indices.back());
  Addresses a;
  a.dtype_ = dtype;
  a.shape_.assign(indices.begin(), indices.end() - 1);
  a.strides_.resize(a.shape_.size());
  std::copy_n(strides.begin(), batch_axes, a.strides_.begin());
  for (int axis = batch_axes; axis < end; ++axis) a.tuple_.push_back({data[axis], strides[axis]});
  a.run_ = element_count(data, end, static_cast<int>(data.size()));
  return a;
}

void Addresses::visit(const std::byte* indices, Index begin, Index end, Visitor visitor) const {
  if (begin == end) return;
  const int rank = static_cast<int>(shape_.size());
  std::array<Index, max_rank> position{};
  Index base = 0;
  Index rest = begin;
  for (int axis = rank - 1; axis >= 0; rest /= shape_[axis--]) {
    position[axis] = rest % shape_[axis];
    base += position[axis] * strides_[axis];
  }

  const auto index_at = [&](Index i) -> Index {
    return dtype_ == DType::i64 ? reinterpret_cast<const Index*>(indices)[i]
                                : reinterpret_cast<const std::int32_t*>(indices)[i];
  };
  Index next = begin * std::ssize(tuple_);
  std::array<Index, 256> buffer;
  for (Index first = begin; first < end; first += std::ssize(buffer)) {
    const auto offsets = std::span(buffer).first(std::min(end - first, std::ssize(buffer)));
    for (Index& offset : offsets) {
      offset = base;
      for (const auto [size, stride] : tuple_) {
        offset += checked_position(index_at(next++), size) * stride;
      }
      for (int axis = rank - 1; axis >= 0; --axis) {
        base += strides_[axis];
        if (++position[axis] < shape_[axis]) break;
        base -= shape_[axis] * strides_[axis];
        position[axis] = 0;
      }
    }
    visitor(first, offsets);
  }
}

}  // namespace skerry::cpu
