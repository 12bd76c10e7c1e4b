#pragma once

#include <algorithm>

#include "core/base/shape.h"

namespace skerry::cpu {

/// `std::fill_n`, which compilers do not vectorise for opaque elements, at the speed of `memcpy`.
template <class T>
void fill_run(T* out, Index count, T value) {
  constexpr Index seed = 16;
  constexpr Index cached = 4096;  // Elements that stay in the first-level cache
  Index done = std::min(count, seed);
  for (Index i = 0; i < done; ++i) out[i] = value;
  while (done < count) {
    const Index more = std::min({done, count - done, cached});
    std::copy_n(out, more, out + done);
    done += more;
  }
}

}  // namespace skerry::cpu
