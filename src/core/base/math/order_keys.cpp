#include "core/base/math/order_keys.h"

#include <bit>
#include <cmath>

namespace skerry {
namespace {

template <class T>
std::uint64_t key_of(T x) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(x + 0.0);  // The sum turns -0 into 0
    const std::uint64_t flip = (0 - (bits >> 63)) | sign;
    return std::isnan(x) ? ~std::uint64_t{0} : bits ^ flip;
  } else {
    return static_cast<std::uint64_t>(x) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

}  // namespace

void order_keys(DType dtype, const std::byte* in, Index stride, std::span<std::uint64_t> keys) {
  visit_number(dtype, [&]<class T>(T) {
    for (Index i = 0; i < std::ssize(keys); ++i) {
      keys[i] = key_of(reinterpret_cast<const T*>(in)[i * stride]);
    }
  });
}

}  // namespace skerry
