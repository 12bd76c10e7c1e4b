#include "core/runtime/chains/chain.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/geometry/window.h"
#include "core/base/stopwatch.h"
#include "core/platform/memory.h"
#include "core/platform/thread_pool.h"

namespace skerry {
namespace {

Index slices_of_image(const Slicing& s) { return divide_up(s.lines.out, s.unit); }
Index slices_of(const Slicing& s) { return s.images * slices_of_image(s); }
Index line_bytes(const Slicing& s) { return s.output_bytes / (s.images * s.lines.out); }

Index first_line(const Slicing& s, Index slice) {
  return slice / slices_of_image(s) * s.lines.out + slice % slices_of_image(s) * s.unit;
}

Index first_byte(const Slicing& s, Index slice) { return first_line(s, slice) * line_bytes(s); }

/// The slice that writes that byte.
Index slice_at(const Slicing& s, Index byte) {
  const Index line = byte / line_bytes(s);
  return line / s.lines.out * slices_of_image(s) + line % s.lines.out / s.unit;
}

/// The first byte of an input that a slice reads, or the one after its last.
Index read_edge(const Slicing& s, int input, Index slice, bool is_end) {
  if (input != s.windowed) return first_byte(s, slice + (is_end ? 1 : 0));
  const WindowAxis& a = s.lines;
  const Index top = slice % slices_of_image(s) * s.unit * a.stride - a.pad_begin;
  const Index edge = is_end ? top + (s.unit - 1) * a.stride + reach(a) : top;
  const Index line = slice / slices_of_image(s) * a.size + std::clamp<Index>(edge, 0, a.size);
  return line * (s.windowed_bytes / (s.images * a.size));
}

}  // namespace

Chain::Chain(std::vector<Link> links, Index room, int threads)
    : links_(std::move(links)), threads_(threads), sizes_(links_.size()) {
  for (const Link& link : links_) {
    stripe_bytes_ =
        std::max(stripe_bytes_, round_up(link.slicing->scratch_bytes, memory_alignment));
    if (&link != &links_.back()) inner_bytes_ += link.slicing->output_bytes;
  }
  const Index slices = slices_of(*links_.back().slicing);
  const Index band = std::max<Index>(slices / divide_up(inner_bytes_, room), 1);
  for (Index i = 0; i < threads; ++i)
    stripes_.push_back(plan_stripe(slices * i / threads, slices * (i + 1) / threads, band));
  for (const Index size : sizes_) {
    offsets_.push_back(stripe_bytes_);
    stripe_bytes_ += round_up(size, memory_alignment);
  }
}

double Chain::extra_share() const {
  return static_cast<double>(written_bytes_ - inner_bytes_) / static_cast<double>(inner_bytes_);
}

Index Chain::first_needed(int link, std::span<const Index> next) const {
  Index first = links_[link].slicing->output_bytes;
  for (int i = link + 1; i < size(); ++i) {
    for (const auto [input, from] : links_[i].reads) {
      if (from == link)
        first = std::min(first, read_edge(*links_[i].slicing, input, next[i], false));
    }
  }
  return first;
}

std::vector<Chain::Call> Chain::plan_stripe(Index begin, Index end, Index band) {
  const int last = size() - 1;
  std::vector<Index> next(size(), begin);  // Each link's first slice that is not computed yet
  for (int i = last; i-- > 0;) next[i] = slice_at(*links_[i].slicing, first_needed(i, next));
  const std::vector<Index> starts = next;

  std::vector<Index> bases(size());
  std::vector<Call> calls;
  for (Index bands = divide_up(end - begin, band); bands > 0; --bands) {
    std::vector<Index> wanted = next;
    wanted[last] += (end - next[last]) / bands;
    for (int i = last; i > 0; --i) {
      for (const auto [input, from] : links_[i].reads) {
        if (wanted[i] == next[i]) break;
        const Index bytes = read_edge(*links_[i].slicing, input, wanted[i] - 1, true);
        if (bytes > 0)
          wanted[from] = std::max(wanted[from], slice_at(*links_[from].slicing, bytes - 1) + 1);
      }
    }

    Index footprint = 0;
    for (int i = 0; i <= last; ++i) {
      if (wanted[i] == next[i]) continue;
      Call& call = calls.emplace_back(i, next[i], wanted[i]);
      if (i < last) {
        const Index from = first_byte(*links_[i].slicing, next[i]);
        const Index to = first_byte(*links_[i].slicing, wanted[i]);
        const Index needed = std::min(first_needed(i, next), from);
        // Lines that are still needed move to the start only when the buffer is twice as full as
        // it need be.
        const bool is_first = next[i] == starts[i];
        if (is_first || needed == from || to - bases[i] > 2 * (to - needed)) {
          bases[i] = needed / memory_alignment * memory_alignment;
          call.kept = is_first ? 0 : from - bases[i];
        }
        call.base = bases[i];
        sizes_[i] = std::max(sizes_[i], to - call.base);
        written_bytes_ += to - from + call.kept;
        footprint += (to - needed) * (needed < from ? 2 : 1);
      }
      next[i] = wanted[i];
    }
    // The first band of an image is the largest, but only passes.
    if (footprint_ == 0 || bands > 1) footprint_ = footprint;
  }
  return calls;
}

void Chain::run(ThreadPool& pool, std::span<const Frame> frames, Location scratch,
                std::span<double> seconds) const {
  // One stripe's times stand for those of all, which run beside it.
  pool.run(threads_, [&](Index stripe, int worker) {
    run_stripe(stripes_[stripe], frames, {scratch.buffer, scratch.offset + worker * stripe_bytes_},
               stripe == threads_ - 1 ? seconds : std::span<double>());
  });
}

void Chain::run_stripe(std::span<const Call> calls, std::span<const Frame> frames, Location memory,
                       std::span<double> seconds) const {
  std::array<Index, most_links> bases{};
  // A kernel finds an inner tensor where it would start if it were whole.
  const auto inner = [&](int link) {
    return Location{memory.buffer, memory.offset + offsets_[link] - bases[link]};
  };
  for (const auto& [i, begin, end, base, kept] : calls) {
    const auto watch = seconds.empty() ? std::nullopt : std::optional(Stopwatch());
    Frame frame = frames[i];
    std::byte* buffer =
        static_cast<std::byte*>(frame.buffers[memory.buffer]) + memory.offset + offsets_[i];
    if (kept > 0) std::memmove(buffer, buffer + base - bases[i], kept);
    bases[i] = base;

    std::array<Location, most_inputs> inputs;
    std::ranges::copy(frame.inputs, inputs.begin());
    for (const auto [input, from] : links_[i].reads) inputs[input] = inner(from);
    const Location output = inner(i);
    frame.inputs = std::span(inputs).first(frame.inputs.size());
    if (i + 1 < size()) frame.outputs = {&output, 1};
    frame.scratch_memory = memory;
    const Slicing& slicing = *links_[i].slicing;
    slicing.kernel(frame, first_line(slicing, begin), first_line(slicing, end));
    if (watch) seconds[i] += watch->seconds();
  }
}

}  // namespace skerry
