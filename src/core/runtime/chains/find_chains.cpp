// Chooses which steps of a plan run as a `Chain`. A chain starts at a large tensor, and ends at the
// first small one that nothing within it is read after, or else as late as the cache allows.
//
// The trap is memory. A chain's steps overlap in time, so whatever one of them reads from outside
// must live through all, and the last one may overwrite nothing.

#include "core/runtime/chains/find_chains.h"

#include <algorithm>

#include "core/platform/cpu.h"

namespace skerry {
namespace {

class ChainFinder {
 public:
  ChainFinder(Plan& plan, std::vector<Plan::Region>& regions, int threads)
      : plan_(plan), regions_(regions), threads_(threads) {}

  /// Gives the step after the chain that it makes from `first` on, or after `first` if it makes
  /// none.
  int join_from(int first) {
    if (!plan_.steps[first].needs.slicing || is_small(first)) return first + 1;
    std::vector<int> steps;
    std::vector<Chain::Link> links;
    std::vector<std::pair<int, Index>> ends;  // The links of each possible chain, and their weights
    Index weights = 0;
    int last_read = first;
    for (int step = first;
         step < std::min<Index>(std::ssize(plan_.steps), first + Chain::most_links); ++step) {
      const std::shared_ptr<const Slicing>& slicing = plan_.steps[step].needs.slicing;
      if (!reads_any(step, steps) && (!slicing || is_small(step))) continue;
      if (!slicing || !add_link(step, steps, links)) break;
      steps.push_back(step);
      weights += slicing->weight_bytes;
      if (weights > l2_ / 2) break;
      if (step > first && last_read <= step) {
        ends.emplace_back(std::ssize(links), weights);
        if (is_small(step)) break;
      }
      const Location& output = output_of(step);
      const Plan::Region& region = regions_[output.buffer];
      if (!slicing->is_ordered || plan_.steps[step].outputs > 1 ||
          region.buffer != Plan::arena_buffer || output.row_stride != 0)
        break;
      last_read = std::max(last_read, region.block.last);
    }

    for (; !ends.empty(); ends.pop_back()) {
      const auto [count, weight_bytes] = ends.back();
      links.resize(count);
      steps.resize(count);
      Chain chain(links, l2_ / 4, threads_);
      if (chain.footprint() + weight_bytes > l2_ * 3 / 4 ||
          chain.extra_share() > most_extra_share(first, steps.back()))
        continue;
      join(steps, std::move(chain));
      return steps.back() + 1;
    }
    return first + 1;
  }

 private:
  std::span<Location> locations_of(int step) const {
    const Plan::Step& s = plan_.steps[step];
    return std::span(plan_.locations).subspan(s.first_location, s.inputs + s.outputs + 1);
  }

  Location& output_of(int step) const { return locations_of(step)[plan_.steps[step].inputs]; }

  bool is_small(int step) const {
    return plan_.steps[step].needs.slicing->output_bytes <= l2_ / 2 * threads_;
  }

  /// With more extra work, a chain loses to whole tensors. It saves the least if L3 would hold
  /// those, and its own output is large too.
  double most_extra_share(int first, int last) const {
    const bool leaves_l3 = plan_.steps[first].needs.slicing->output_bytes > 8 * l2_;
    return leaves_l3 || is_small(last) ? 0.12 : 0.03;
  }

  bool reads_any(int step, std::span<const int> others) const {
    const auto inputs = locations_of(step).first(plan_.steps[step].inputs);
    return std::ranges::any_of(others, [&](int other) {
      return std::ranges::count(inputs, output_of(other).buffer, &Location::buffer) > 0;
    });
  }

  /// `steps` are those of the links so far. False if this one needs an inner tensor whole.
  bool add_link(int step, std::span<const int> steps, std::vector<Chain::Link>& links) const {
    const Plan::Step& s = plan_.steps[step];
    if (s.inputs > Chain::most_inputs) return false;
    const Slicing& slicing = *s.needs.slicing;
    Chain::Link link = {s.needs.slicing};
    for (int input = 0; input < s.inputs; ++input) {
      const Index sliced = input == slicing.windowed             ? slicing.windowed_bytes
                           : (slicing.aligned >> input & 1) != 0 ? slicing.output_bytes
                                                                 : 0;
      for (int from = 0; from < std::ssize(steps); ++from) {
        if (output_of(steps[from]).buffer != locations_of(step)[input].buffer) continue;
        if (sliced != links[from].slicing->output_bytes) return false;
        link.reads.push_back({input, from});
      }
    }
    links.push_back(std::move(link));
    return true;
  }

  void join(std::span<const int> steps, Chain chain) {
    const int first = steps.front();
    const int last = steps.back();
    for (int step = first; step <= last; ++step) {
      for (int i = 0; const Location at : locations_of(step)) {
        const bool is_input = i++ < plan_.steps[step].inputs;
        if (at.buffer < 0) continue;
        Block& block = regions_[at.buffer].block;
        block.last = std::max(block.last, last);
        if (!is_input) block = {block.size, std::min(block.first, first), block.last};
      }
    }
    for (const int step : steps) {
      plan_.steps[step].is_link = true;
      if (step < last) regions_[output_of(step).buffer].block = {};
      if (const int scratch = locations_of(step).back().buffer; scratch >= 0)
        regions_[scratch].block = {};
    }
    locations_of(first).back() = {static_cast<int>(regions_.size())};
    regions_.push_back({.block = {chain.scratch_bytes(), first, last}});
    plan_.steps[first].chain = std::make_shared<const Chain>(std::move(chain));
  }

  Plan& plan_;
  std::vector<Plan::Region>& regions_;
  const int threads_;
  const Index l2_ = static_cast<Index>(l2_cache_bytes());
};

}  // namespace

void find_chains(Plan& plan, std::vector<Plan::Region>& regions, int threads) {
  ChainFinder finder(plan, regions, threads);
  for (int step = 0; step < std::ssize(plan.steps);) step = finder.join_from(step);
}

}  // namespace skerry
