#include <algorithm>

#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "core/base/split_mix.h"
#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {
namespace {

constexpr Index alignment = 4;

/// A range of a block's bytes that one step reads or writes. Inputs are written at step -1, and
/// outputs are read after the last step.
struct BlockAccess {
  int block;
  int step;
  Index begin;
  Index end;
};

/// Forbids a block to start at a distance from `other` that lies strictly between `low` and `high`.
struct Conflict {
  int other;
  Index low;
  Index high;
};

/// Finds every write that could overwrite bytes that are still to be read, and records it as a
/// range of forbidden distances between the two blocks.
class ConflictGraph {
 public:
  explicit ConflictGraph(const StepSchedule& schedule) : schedule_(schedule) {
    const int steps = static_cast<int>(schedule.steps.size());
    const std::size_t count = schedule.buffers.size() + steps;
    blocks.resize(count, {0, 0, steps, -1});
    conflicts.resize(count);
    reads_.resize(count);
    writes_.resize(count);
    for (const auto& [port, buffer] : schedule.inputs) {
      const BlockAccess access = {buffer, -1, 0, schedule.buffers[buffer].bytes};
      for (const StepSchedule::PortBuffer& other : schedule.inputs)
        keep_apart(access, {other.buffer, -1, 0, schedule.buffers[other.buffer].bytes});
      record(writes_, access);
    }
    for (int s = 0; s < steps; ++s) {
      record(writes_, access_of(schedule.steps[s].out, s));
      for (const BufferRef& operand : schedule.steps[s].in) record(reads_, access_of(operand, s));
    }
    for (const auto& [port, buffer] : schedule.outputs)
      record(reads_, {buffer, steps, port.offset, port.offset + port.bytes()});
    for (int s = 0; s < steps; ++s) add_step(s);
  }

  std::vector<Arena::Block> blocks;  // The buffers, then each step's scratch memory
  std::vector<std::vector<Conflict>> conflicts;

 private:
  using BlockAccesses = std::vector<std::vector<BlockAccess>>;

  static BlockAccess access_of(const BufferRef& x, int step) {
    return {x.buffer, step, x.begin, x.end};
  }

  void record(BlockAccesses& accesses, const BlockAccess& access) {
    if (schedule_.in_flash(access.block)) return;
    accesses[access.block].push_back(access);
    Arena::Block& block = blocks[access.block];
    block = {0, schedule_.buffers[access.block].bytes, std::min(block.first, access.step),
             std::max(block.last, access.step)};
  }

  /// Forbids the distances in `hazard` from the start of access `b` to the start of access `a`.
  void forbid(const BlockAccess& a, const BlockAccess& b, OverlapHazard hazard) {
    if (a.block == b.block || a.begin >= a.end || b.begin >= b.end) return;
    const Index shift = b.begin - a.begin;
    conflicts[a.block].push_back({b.block, shift + hazard.low, shift + hazard.high});
    conflicts[b.block].push_back({a.block, -shift - hazard.high, -shift - hazard.low});
  }

  void keep_apart(const BlockAccess& a, const BlockAccess& b) {
    forbid(a, b, {a.begin - a.end, b.end - b.begin});
  }

  /// The bytes of a block that have been written by the end of `step` and are read after it.
  BlockAccess still_needed(int block, int step) const {
    const auto hull = [&](const std::vector<BlockAccess>& accesses, bool later) {
      BlockAccess all = {block, step, blocks[block].bytes, 0};
      for (const BlockAccess& access : accesses) {
        if ((access.step > step) != later) continue;
        all = {block, step, std::min(all.begin, access.begin), std::max(all.end, access.end)};
      }
      return all;
    };
    const BlockAccess written = hull(writes_[block], false);
    const BlockAccess wanted = hull(reads_[block], true);
    return {block, step, std::max(written.begin, wanted.begin), std::min(written.end, wanted.end)};
  }

  void add_step(int s) {
    const Step& step = schedule_.steps[s];
    const int buffers = static_cast<int>(schedule_.buffers.size());
    const BlockAccess out = access_of(step.out, s);
    const BlockAccess scratch = {buffers + s, s, 0, step.scratch_bytes.value_or(0)};
    blocks[scratch.block] = {0, scratch.end, s, s};
    keep_apart(scratch, out);
    for (const BufferRef& operand : step.in) {
      if (schedule_.in_flash(operand.buffer)) continue;
      const BlockAccess in = access_of(operand, s);
      const Index growth = (out.end - out.begin) - (in.end - in.begin);
      keep_apart(scratch, in);
      if (operand.access == Access::any) keep_apart(out, in);
      if (operand.access == Access::window) forbid(out, in, step.window_hazard);
      if (operand.access == Access::stream)
        forbid(out, in, {-std::max<Index>(growth, 0), in.end - in.begin});
    }
    for (int block = 0; block < buffers; ++block) {
      if (blocks[block].first > s || blocks[block].last <= s) continue;
      const BlockAccess needed = still_needed(block, s);
      keep_apart(out, needed);
      keep_apart(scratch, needed);
    }
  }

  const StepSchedule& schedule_;
  BlockAccesses reads_;
  BlockAccesses writes_;
};

/// Places the blocks in the given order, each at the lowest offset that has no conflict.
struct FirstFit {
  FirstFit(const ConflictGraph& graph, std::vector<int> sequence)
      : order(std::move(sequence)), offsets(graph.blocks.size(), -1) {
    std::vector<std::pair<Index, Index>> taken;
    for (const int block : order) {
      taken.clear();
      for (const auto& [other, low, high] : graph.conflicts[block]) {
        if (offsets[other] >= 0) taken.emplace_back(offsets[other] + low, offsets[other] + high);
      }
      std::ranges::sort(taken);
      Index offset = 0;
      for (const auto& [low, high] : taken) {
        if (low < offset && offset < high) offset = round_up(high, alignment);
      }
      offsets[block] = offset;
      if (offset + graph.blocks[block].bytes <= bytes) continue;
      bytes = offset + graph.blocks[block].bytes;
      highest = block;
    }
  }

  std::vector<int> order;
  Ints offsets;
  Index bytes = 0;
  int highest = -1;
};

/// A local search. It moves the block that ends highest, or one in conflict with it, to a random
/// place in the order, and keeps the move unless the arena grows. The random numbers are fixed, so
/// the result is too.
void improve(const ConflictGraph& graph, FirstFit& best) {
  Index work = 1;
  for (const auto& conflicts : graph.conflicts) work += std::ssize(conflicts);
  const Index tries = std::min<Index>(4000, 4'000'000 / work);
  for (Index i = 0; i < tries && !graph.conflicts[best.highest].empty(); ++i) {
    check_interrupt();
    const auto draw = [&](int n, std::size_t count) { return split_mix(n, i) % count; };
    int block = best.highest;
    for (std::size_t hops = draw(0, 4); hops > 0; --hops) {
      const std::vector<Conflict>& conflicts = graph.conflicts[block];
      block = conflicts[draw(static_cast<int>(hops), conflicts.size())].other;
    }
    std::vector<int> order = best.order;
    std::erase(order, block);
    order.insert(order.begin() + static_cast<Index>(draw(4, order.size() + 1)), block);
    if (FirstFit other(graph, std::move(order)); other.bytes <= best.bytes) best = std::move(other);
  }
}

FirstFit search(const ConflictGraph& graph, Effort effort) {
  const auto by = [&](Index (*key)(const Arena::Block&)) {
    std::vector<std::pair<Index, int>> keys;
    for (int i = 0; i < std::ssize(graph.blocks); ++i) {
      if (graph.blocks[i].bytes > 0) keys.emplace_back(key(graph.blocks[i]), i);
    }
    std::ranges::sort(keys);
    return FirstFit(graph, mapped(keys, &std::pair<Index, int>::second));
  };
  FirstFit best = std::ranges::min({by([](const Arena::Block& b) { return -b.bytes; }),
                                    by([](const Arena::Block& b) { return Index{b.first}; }),
                                    by([](const Arena::Block& b) { return Index{-b.last}; })},
                                   {}, &FirstFit::bytes);
  if (effort == Effort::thorough && best.highest >= 0) improve(graph, best);
  return best;
}

}  // namespace

Ints Arena::use() const {
  Ints bytes_in_use;
  for (int s = 0; s < std::ssize(scratch); ++s) {
    std::vector<std::pair<Index, Index>> ranges = {{scratch[s].offset, scratch[s].bytes}};
    for (const Block& block : buffers) {
      if (block.first <= s && s <= block.last) ranges.emplace_back(block.offset, block.bytes);
    }
    std::ranges::sort(ranges);
    Index total = 0;
    Index end = 0;
    for (const auto& [offset, size] : ranges) {
      total += std::max<Index>(offset + size - std::max(offset, end), 0);
      end = std::max(end, offset + size);
    }
    bytes_in_use.push_back(total);
  }
  return bytes_in_use;
}

Arena place_buffers(const StepSchedule& schedule, Effort effort) {
  ConflictGraph graph(schedule);
  const Ints offsets = effort == Effort::apart ? Ints() : search(graph, effort).offsets;
  Index end = 0;
  for (std::size_t i = 0; i < graph.blocks.size(); ++i) {
    Arena::Block& block = graph.blocks[i];
    if (block.bytes == 0) continue;
    block.offset = offsets.empty() ? end : offsets[i];
    end = std::max(end, round_up(block.offset + block.bytes, alignment));
  }
  const auto middle = graph.blocks.begin() + std::ssize(schedule.buffers);
  return {{graph.blocks.begin(), middle}, {middle, graph.blocks.end()}, end + spare_bytes};
}

}  // namespace skerry::cortex_m
