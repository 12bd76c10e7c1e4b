#include "backends/cpu/plain/ranking.h"
#include "core/base/math/order_keys.h"

#include <algorithm>
#include <array>

namespace skerry::cpu {
namespace {

constexpr Index chunk = 256;

}  // namespace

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
