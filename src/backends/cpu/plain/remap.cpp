// Gather, Pad and nearest Resize all copy by a table of source positions for each axis. The output
// is written row by row: a row that repeats the one before is copied from it, and the longest run
// of consecutive sources is one memcpy. A thread may reuse only a row that it wrote whole itself.

#include "backends/cpu/plain/remap.h"

#include <algorithm>

#include "backends/cpu/plain/fill_run.h"

namespace skerry::cpu {
namespace {

struct SourceRun {
  Index begin = 0;
  Index end = 0;
};

/// The longest run of consecutive sources, which takes a single copy.
SourceRun longest_run(std::span<const Index> sources) {
  SourceRun best;
  for (Index begin = 0, i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] == Remap::outside) {
      begin = i + 1;
    } else if (i > begin && sources[i] != sources[i - 1] + 1) {
      begin = i;
    }
    if (i + 1 - begin > best.end - best.begin) best = {begin, i + 1};
  }
  return best;
}

/// Copies positions `part` of a row, each a run of `run` elements.
template <class T>
void pick(const Index* sources, SourceRun part, Index run, const T* in, T fill, T* out) {
  if (run == 1) {
    for (Index i = part.begin; i < part.end; ++i) out[i] = sources[i] < 0 ? fill : in[sources[i]];
    return;
  }
  for (Index i = part.begin; i < part.end; ++i) {
    if (sources[i] < 0) {
      fill_run(out + i * run, run, fill);
    } else {
      std::copy_n(in + sources[i] * run, run, out + i * run);
    }
  }
}

}  // namespace

Remap::Remap(DType dtype, const Shape& from, const Shape& to, std::bitset<max_rank> mapped)
    : dtype_(dtype) {
  const Shape strides = strides_of(from);
  axes_.reserve(to.size());
  for (std::size_t axis = 0; (mapped >> axis).any(); ++axis) {
    axes_.push_back({to[axis], strides[axis], mapped[axis] ? table_size_ : -1});
    if (mapped[axis]) table_size_ += to[axis];
    positions_ *= to[axis];
  }
}

Index Remap::source_of_row(Index row, const Index* tables) const {
  Index offset = 0;
  for (auto axis = axes_.rbegin() + 1; axis != axes_.rend(); ++axis) {
    const Index position = row % axis->size;
    const Index source = axis->table < 0 ? position : tables[axis->table + position];
    if (source == outside) return outside;
    offset += source * axis->stride;
    row /= axis->size;
  }
  return offset;
}

template <class T>
void Remap::copy(ThreadPool& pool, const Index* tables, const T* in, T fill, T* out) const {
  const Index columns = axes_.back().size;
  const Index run = axes_.back().stride;
  const Index* sources = tables + axes_.back().table;
  const SourceRun straight = longest_run({sources, sources + columns});
  pool.run_ranges(positions_, run, [&](Index begin, Index end, int) {
    Index previous = outside;  // The source of the row before, if this thread wrote all of it
    for (Index row = begin / columns; row * columns < end; ++row) {
      const Index first = std::max<Index>(begin - row * columns, 0);
      const Index last = std::min(end - row * columns, columns);
      const Index source = source_of_row(row, tables);
      T* y = out + row * columns * run;
      if (source == outside) {
        fill_run(y + first * run, (last - first) * run, fill);
      } else if (source == previous) {
        std::copy_n(y - columns * run, last * run, y);
      } else {
        const T* x = in + source;
        const Index a = std::clamp(straight.begin, first, last);
        const Index b = std::clamp(straight.end, first, last);
        pick(sources, {first, a}, run, x, fill, y);
        if (a < b) std::copy_n(x + sources[a] * run, (b - a) * run, y + a * run);
        pick(sources, {b, last}, run, x, fill, y);
      }
      previous = first == 0 ? source : outside;
    }
  });
}

void Remap::run(ThreadPool& pool, Chooser choose, const std::byte* in, const std::byte* fill,
                std::byte* out, Index* scratch) const {
  for (int i = 0; i < std::ssize(axes_); ++i) {
    const Axis& axis = axes_[i];
    if (axis.table >= 0) choose(i, {scratch + axis.table, scratch + axis.table + axis.size});
  }
  visit_width(dtype_, [&]<class T>(T zero) {
    copy(pool, scratch, reinterpret_cast<const T*>(in),
         fill != nullptr ? *reinterpret_cast<const T*>(fill) : zero, reinterpret_cast<T*>(out));
  });
}

}  // namespace skerry::cpu
