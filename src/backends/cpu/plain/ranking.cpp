#include "backends/cpu/plain/ranking.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace skerry::cpu {
namespace {

constexpr Index chunk = 256;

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

Index selection_room(Index count, Index k) { return std::min(count, 2 * k + chunk); }

// Candidates pile up and are cut back to the best k now and then. The worst of those is a bar that
// most later numbers fail at the cost of one comparison.
void select_top(DType dtype, const std::byte* in, Index stride, Index count, Index k, bool largest,
                Ranked* room) {
  const std::uint64_t flip = largest ? ~std::uint64_t{0} : 0;
  std::uint64_t bar = ~std::uint64_t{0};
  Index held = 0;
  std::array<std::uint64_t, chunk> keys;
  for (Index first = 0; first < count; first += chunk) {
    const Index length = std::min(chunk, count - first);
    order_keys(dtype, in + first * stride * size_of(dtype), stride, std::span(keys).first(length));
    for (Index i = 0; i < length; ++i) {
      if ((keys[i] ^ flip) <= bar) room[held++] = {keys[i] ^ flip, first + i};
    }
    if (held < 2 * k && first + length < count) continue;
    std::nth_element(room, room + k - 1, room + held);
    bar = room[k - 1].key;
    held = k;
  }
  std::sort(room, room + k);
}

}  // namespace skerry::cpu
