#include "core/backend/transfer.h"

#include <array>

namespace skerry {

Tensor allocate_on(const Backend* home, DType dtype, const Shape& shape) {
  if (home == nullptr) return {dtype, shape};
  const Index bytes = element_count(shape) * static_cast<Index>(size_of(dtype));
  return Tensor::view(dtype, shape, nullptr, home->allocate(bytes));
}

void copy_elements(const Tensor& from, const Backend* from_home, const Tensor& to,
                   const Backend* to_home) {
  const std::size_t bytes = from.byte_size();
  const std::array buffers = {handle_of(from, from_home), handle_of(to, to_home), Handle{}};
  auto* const host_target = static_cast<std::byte*>(buffers[1]);
  if (bytes == 0) return;
  if (const Backend* device = from_home != nullptr ? from_home : to_home) {
    ++device->traffic.submissions;
    if (from_home == nullptr) device->traffic.uploaded_bytes += static_cast<Index>(bytes);
    if (to_home == nullptr) device->traffic.downloaded_bytes += static_cast<Index>(bytes);
  }
  if (from_home != nullptr && to_home != nullptr) {
    const Location source{0};
    const Location target{1};
    to_home->bind_copy(static_cast<Index>(bytes))(
        {*to_home, buffers.data(), {&source, 1}, {&target, 1}, {2}});
  } else if (from_home != nullptr) {
    from_home->download(buffers[0], {host_target, bytes});
  } else if (to_home != nullptr) {
    to_home->upload({from.bytes(), bytes}, buffers[1]);
  } else {
    std::copy_n(from.bytes(), bytes, host_target);
  }
}

Tensor copy_to(const Backend* to, const Tensor& tensor, const Backend* from) {
  if (to == nullptr && from == nullptr) return tensor.clone();
  Tensor copy = allocate_on(to, tensor.dtype(), tensor.shape());
  copy_elements(tensor, from, copy, to);
  return copy;
}

}  // namespace skerry
