#include "targets/cortex_m/compiler/plan/arena.h"

#include <algorithm>
#include <numeric>

#include "core/base/interrupt.h"
#include "core/base/split_mix.h"

namespace skerry::cortex_m {
namespace {

constexpr Index alignment = 4;

/// Bytes of a block that a step reaches. Inputs are written at step -1, and outputs are read after
/// the last.
struct Touch {
  int block;
  int step;
  Index begin;
  Index end;
};

/// A block may not start more than `low` and less than `high` bytes after `other`.
struct Clash {
  int other;
  Index low;
  Index high;
};

/// Finds the clashes: each is a write that would damage what is still to be read.
class Problem {
 public:
  explicit Problem(const Program& program) : program_(program) {
    const int steps = static_cast<int>(program.steps.size());
    const std::size_t count = program.buffers.size() + steps;
    blocks.resize(count, {0, 0, steps, -1});
    clashes.resize(count);
    reads_.resize(count);
    writes_.resize(count);
    for (const auto& [port, buffer] : program.inputs) {
      const Touch touch = {buffer, -1, 0, program.buffers[buffer].bytes};
      for (const Program::End& other : program.inputs)
        keep_apart(touch, {other.buffer, -1, 0, program.buffers[other.buffer].bytes});
      record(writes_, touch);
    }
    for (int s = 0; s < steps; ++s) {
      record(writes_, touch_of(program.steps[s].out, s));
      for (const Operand& operand : program.steps[s].in) record(reads_, touch_of(operand, s));
    }
    for (const auto& [port, buffer] : program.outputs)
      record(reads_, {buffer, steps, port.offset, port.offset + port.bytes()});
    for (int s = 0; s < steps; ++s) add_step(s);
  }

  std::vector<Arena::Block> blocks;  // The buffers, then each step's scratch memory
  std::vector<std::vector<Clash>> clashes;

 private:
  using Touches = std::vector<std::vector<Touch>>;

  static Touch touch_of(const Operand& x, int step) { return {x.buffer, step, x.begin, x.end}; }

  void record(Touches& touches, const Touch& touch) {
    if (program_.in_flash(touch.block)) return;
    touches[touch.block].push_back(touch);
    Arena::Block& block = blocks[touch.block];
    block = {0, program_.buffers[touch.block].bytes, std::min(block.first, touch.step),
             std::max(block.last, touch.step)};
  }

  /// Forbids a range of distances from the start of `b` to that of `a`.
  void forbid(const Touch& a, const Touch& b, Hazard hazard) {
    if (a.block == b.block || a.begin >= a.end || b.begin >= b.end) return;
    const Index shift = b.begin - a.begin;
    clashes[a.block].push_back({b.block, shift + hazard.low, shift + hazard.high});
    clashes[b.block].push_back({a.block, -shift - hazard.high, -shift - hazard.low});
  }

  void keep_apart(const Touch& a, const Touch& b) {
    forbid(a, b, {a.begin - a.end, b.end - b.begin});
  }

  /// What has been written by the end of `step`, and is read after it.
  Touch still_needed(int block, int step) const {
    const auto hull = [&](const std::vector<Touch>& touches, bool later) {
      Touch all = {block, step, blocks[block].bytes, 0};
      for (const Touch& touch : touches) {
        if ((touch.step > step) != later) continue;
        all = {block, step, std::min(all.begin, touch.begin), std::max(all.end, touch.end)};
      }
      return all;
    };
    const Touch written = hull(writes_[block], false);
    const Touch wanted = hull(reads_[block], true);
    return {block, step, std::max(written.begin, wanted.begin), std::min(written.end, wanted.end)};
  }

  void add_step(int s) {
    const Step& step = program_.steps[s];
    const int buffers = static_cast<int>(program_.buffers.size());
    const Touch out = touch_of(step.out, s);
    const Touch scratch = {buffers + s, s, 0, step.scratch_bytes.value_or(0)};
    blocks[scratch.block] = {0, scratch.end, s, s};
    keep_apart(scratch, out);
    for (const Operand& operand : step.in) {
      if (program_.in_flash(operand.buffer)) continue;
      const Touch in = touch_of(operand, s);
      const Index growth = (out.end - out.begin) - (in.end - in.begin);
      keep_apart(scratch, in);
      if (operand.access == Access::any) keep_apart(out, in);
      if (operand.access == Access::window) forbid(out, in, step.window_hazard);
      if (operand.access == Access::stream)
        forbid(out, in, {-std::max<Index>(growth, 0), in.end - in.begin});
    }
    for (int block = 0; block < buffers; ++block) {
      if (blocks[block].first > s || blocks[block].last <= s) continue;
      const Touch needed = still_needed(block, s);
      keep_apart(out, needed);
      keep_apart(scratch, needed);
    }
  }

  const Program& program_;
  Touches reads_;
  Touches writes_;
};

/// Each block in turn at the lowest offset that is left to it.
struct Placement {
  Placement(const Problem& problem, std::vector<int> sequence)
      : order(std::move(sequence)), offsets(problem.blocks.size(), -1) {
    std::vector<std::pair<Index, Index>> taken;
    for (const int block : order) {
      taken.clear();
      for (const auto& [other, low, high] : problem.clashes[block]) {
        if (offsets[other] >= 0) taken.emplace_back(offsets[other] + low, offsets[other] + high);
      }
      std::ranges::sort(taken);
      Index offset = 0;
      for (const auto& [low, high] : taken) {
        if (low < offset && offset < high) offset = round_up(high, alignment);
      }
      offsets[block] = offset;
      if (offset + problem.blocks[block].bytes <= bytes) continue;
      bytes = offset + problem.blocks[block].bytes;
      highest = block;
    }
  }

  std::vector<int> order;
  Ints offsets;
  Index bytes = 0;
  int highest = -1;
};

/// Tries the block that ends highest, or one that it clashes with, at other places in the order.
void improve(const Problem& problem, Placement& best) {
  Index work = 1;
  for (const auto& clashes : problem.clashes) work += std::ssize(clashes);
  const Index tries = std::min<Index>(4000, 4'000'000 / work);
  for (Index i = 0; i < tries && !problem.clashes[best.highest].empty(); ++i) {
    check_interrupt();
    const auto draw = [&](int n, std::size_t count) { return split_mix(n, i) % count; };
    int block = best.highest;
    for (std::size_t hops = draw(0, 4); hops > 0; --hops) {
      const std::vector<Clash>& clashes = problem.clashes[block];
      block = clashes[draw(static_cast<int>(hops), clashes.size())].other;
    }
    std::vector<int> order = best.order;
    std::erase(order, block);
    order.insert(order.begin() + static_cast<Index>(draw(4, order.size() + 1)), block);
    if (Placement other(problem, std::move(order)); other.bytes <= best.bytes)
      best = std::move(other);
  }
}

Placement search(const Problem& problem, Effort effort) {
  const auto by = [&](Index (*key)(const Arena::Block&)) {
    std::vector<std::pair<Index, int>> keys;
    for (int i = 0; i < std::ssize(problem.blocks); ++i) {
      if (problem.blocks[i].bytes > 0) keys.emplace_back(key(problem.blocks[i]), i);
    }
    std::ranges::sort(keys);
    std::vector<int> order(keys.size());
    std::ranges::transform(keys, order.begin(), [](const auto& pair) { return pair.second; });
    return Placement(problem, std::move(order));
  };
  Placement best = std::ranges::min({by([](const Arena::Block& b) { return -b.bytes; }),
                                     by([](const Arena::Block& b) { return Index{b.first}; }),
                                     by([](const Arena::Block& b) { return Index{-b.last}; })},
                                    {}, &Placement::bytes);
  if (effort == Effort::thorough && best.highest >= 0) improve(problem, best);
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

Arena place_buffers(const Program& program, Effort effort) {
  Problem problem(program);
  const Ints offsets = effort == Effort::apart ? Ints() : search(problem, effort).offsets;
  Index end = 0;
  for (std::size_t i = 0; i < problem.blocks.size(); ++i) {
    Arena::Block& block = problem.blocks[i];
    if (block.bytes == 0) continue;
    block.offset = offsets.empty() ? end : offsets[i];
    end = std::max(end, round_up(block.offset + block.bytes, alignment));
  }
  const auto middle = problem.blocks.begin() + std::ssize(program.buffers);
  return {{problem.blocks.begin(), middle}, {middle, problem.blocks.end()}, end + spare_bytes};
}

}  // namespace skerry::cortex_m
