#include "backends/cpu/plain/ranking.h"
#include "core/base/math/order_keys.h"

#include <algorithm>
#include <array>

namespace skerry::cpu {
namespace {

constexpr Index chunk = 256;

}  // namespace

Index top_buffer_size(Index count, Index k) { return std::min(count, 2 * k + chunk); }

// Collects candidates, and cuts them back to the best k whenever there are 2k. The worst of those
// is a threshold, which rejects most later numbers with one comparison.
void select_top(DType dtype, const std::byte* in, Index stride, Index count, Index k, bool largest,
                Ranked* buffer) {
  const std::uint64_t flip = largest ? ~std::uint64_t{0} : 0;
  std::uint64_t threshold = ~std::uint64_t{0};
  Index held = 0;
  std::array<std::uint64_t, chunk> keys;
  for (Index first = 0; first < count; first += chunk) {
    const Index length = std::min(chunk, count - first);
    order_keys(dtype, in + first * stride * size_of(dtype), stride, std::span(keys).first(length));
    for (Index i = 0; i < length; ++i) {
      if ((keys[i] ^ flip) <= threshold) buffer[held++] = {keys[i] ^ flip, first + i};
    }
    if (held < 2 * k && first + length < count) continue;
    std::nth_element(buffer, buffer + k - 1, buffer + held);
    threshold = buffer[k - 1].key;
    held = k;
  }
  std::sort(buffer, buffer + k);
}

}  // namespace skerry::cpu
