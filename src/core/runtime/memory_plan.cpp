#include "core/runtime/memory_plan.h"

#include <algorithm>

namespace skerry {

MemoryPlan plan_memory(std::span<const Block> blocks, Index alignment) {
  // A chain of blocks that overwrite each other is placed as one.
  struct Chain {
    Index size;
    int first;
    int last;
    Index offset = 0;
  };
  std::vector<Chain> chains;
  std::vector<int> chain_of(blocks.size());
  std::vector<bool> taken(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Block& block = blocks[i];
    const Index size = round_up(block.size, alignment);
    const int donor = block.may_overwrite;
    if (donor >= 0 && blocks[donor].last == block.first && !taken[donor]) {
      taken[donor] = true;
      Chain& chain = chains[chain_of[i] = chain_of[donor]];
      chain.size = std::max(chain.size, size);
      chain.last = block.last;
    } else {
      chain_of[i] = static_cast<int>(chains.size());
      chains.push_back({size, block.first, block.last});
    }
  }

  // Largest first, each in the lowest gap that holds it.
  std::vector<Chain*> order;
  order.reserve(chains.size());
  for (Chain& chain : chains) order.push_back(&chain);
  std::ranges::sort(order, {}, [](const Chain* chain) { return std::pair(-chain->size, chain); });
  MemoryPlan plan;
  std::vector<Chain> placed;  // By offset
  for (Chain* chain : order) {
    for (const Chain& other : placed) {
      if (other.offset >= chain->offset + chain->size) break;
      if (other.first <= chain->last && chain->first <= other.last) {
        chain->offset = std::max(chain->offset, other.offset + other.size);
      }
    }
    placed.insert(std::ranges::upper_bound(placed, chain->offset, {}, &Chain::offset), *chain);
    plan.size = std::max(plan.size, chain->offset + chain->size);
  }
  plan.offsets.reserve(blocks.size());
  for (const int chain : chain_of) plan.offsets.push_back(chains[chain].offset);
  return plan;
}

}  // namespace skerry
