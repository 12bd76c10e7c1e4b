#include "core/passes/lower/channels_last.h"

#include <numeric>

#include "core/passes/match.h"

namespace skerry::passes {

Ints to_channels_last(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

Var channels_last(Rewriter& r, Var x, int rank) {
  return shared_transpose(r, x, to_channels_last(rank));
}

}  // namespace skerry::passes
