#include "backends/cpu/conv/indirect_gemm.h"

namespace skerry::cpu {
namespace {

/// A staged block is made of whole lines. An image of one long line is therefore treated as a
/// column, which can be cut into blocks.
ConvShape line_as_column(const KernelSet& kernels, ConvShape shape, Staging staging) {
  const WindowAxis& down = shape.window[0];
  if (down.size == 1 && padded_extent(down) == 1 && !is_padded(down) &&
      needs_staging(kernels, shape, staging) && taps_per_run(shape, staging) == 1) {
    std::swap(shape.window[0], shape.window[1]);
  }
  return shape;
}

BlockedSum::Kernel kernel_for(const KernelSet& kernels, Staging staging) {
  switch (staging) {
    case Staging::bf16: return kernels.layers->multiply_bf16;
    case Staging::shorts:
    case Staging::pairs: return kernels.integers->multiply_pairs;
    case Staging::quads: return kernels.integers->multiply_quads;
    case Staging::octets: return kernels.integers->multiply_octets;
    default: return kernels.layers->multiply;
  }
}

}  // namespace

IndirectGemm::IndirectGemm(const KernelSet& kernels, const ConvShape& shape, Staging staging,
                           int threads, std::span<const std::vector<Index>> repeats, bool is_paired,
                           Storage storage)
    : ThreadedKernel(kernels, threads),
      shape_(line_as_column(kernels, shape, staging)),
      indirection_(kernels, shape_, staging),
      panels_(panels_for(kernels, shape.out_channels, is_paired)),
      storage_(storage) {
  const std::vector<Run> window = indirection_.runs();
  const bool all_alike = std::ranges::all_of(repeats, &std::vector<Index>::empty);
  if (is_paired) paired_.emplace(kernels, window, shape.out_channels);
  for (Index i = 0; i < shape.groups * panels_.count(); ++i) {
    if (i == 0 || !all_alike) {
      std::vector<Run> runs = window;
      const Index length = window[0].length;
      for (const Index k : all_alike ? std::span<const Index>() : repeats[i])
        runs.push_back({window[k / length].offset + k % length, 1});
      sums_.emplace_back(runs, kernel_for(kernels, staging), staging == Staging::octets ? 2 : 1);
    }
    const Index depth = paired_ ? paired_->depth() : sums_.back().depth();
    starts_.push_back(starts_.back() + panels_.padded(i % panels_.count()) * depth /
                                           (storage == Storage::f32 ? 1 : 2));
  }

  const bool integers = reads_integers(staging);
  const Index l2 = l2_floats();
  const Index pixels = shape.batch * volume(shape.window, &WindowAxis::out);
  // Words that each output pixel reads anew, and writes.
  Index read = shape.groups * divide_up(shape.in_channels, integers ? per_word(staging) : 1);
  for (const WindowAxis& axis : shape.window) read *= std::min(axis.stride, axis.kernel);
  if (paired_) read = paired_->depth();
  const Index written = shape.groups * shape.out_channels / (integers ? 4 : 1);
  // If the weights stay in L2, the image passes them in small blocks. Larger weights are read from
  // memory once for each block, so blocks are then as large as L2 allows.
  weights_stay_ = weights_size() <= l2 / 2;
  const Index fit = weights_stay_ ? l2 / 8 / (read + written) : l2 / 2 / read;
  const Index tile = paired_ ? kernels.pairs->tile_rows : kernels.layers->tile_rows;
  const Index rows = round_up(std::max(fit, 8 * tile), tile);
  const Index unit = indirection_.unit();
  tiling_ = Tiling(pixels / unit, divide_up(rows, unit), shape.groups * panels_.count(), threads,
                   weights_size() > pixels * read);
  const Index tallest = tiling_.tallest() * unit;
  indirection_.reserve(layout_, tallest);
  if (storage != Storage::f32)
    widened_ =
        layout_.add<float>(paired_ ? paired_->widened_size() : sums_[0].widened_size(panels_));
  if (paired_) {
    paired_->reserve(layout_, tallest);
    return;
  }
  partial_ = layout_.add<float>(integers ? tallest * panels_.widest()
                                         : sums_[0].partial_size(tallest, panels_));
}

Span IndirectGemm::pixels_of(Index task) const {
  const Span units = tiling_.rows_of(task);
  return {units.begin * indirection_.unit(), units.end * indirection_.unit()};
}

void IndirectGemm::run(ThreadPool& pool, const Operands& operands,
                       FunctionRef<void(const Task&)> body) const {
  for_tasks(pool, operands.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
    const Span next = (task + 1) % tiling_.blocks > 0 ? pixels_of(task + 1) : Span{};
    const bool has_weights = weights_stay_ && task % divide_up(tiling_.blocks, threads_) > 0;
    body(Task(*this, operands, pixels_of(task), tiling_.panels_of(task), next, has_weights,
              scratch));
  });
}

void IndirectGemm::run(const Operands& operands, Span pixels,
                       FunctionRef<void(const Task&)> body) const {
  const Index unit = indirection_.unit();
  for_parts({pixels.begin / unit, pixels.end / unit}, tiling_.tallest(), [&](Span units) {
    const Span block = {units.begin * unit, units.end * unit};
    const Span next = {block.end, std::min(block.end + block.size(), tiling_.rows * unit)};
    body(
        Task(*this, operands, block, {0, tiling_.panels}, next, block.begin > 0, operands.scratch));
  });
}

IndirectGemm::Task::Task(const IndirectGemm& product, const Operands& o, Span pixels, Span panels,
                         Span next, bool has_weights, std::byte* scratch)
    : pixels(pixels),
      panels(panels),
      p_(product),
      weights_(o.weights),
      scratch_(scratch),
      rows_(p_.indirection_.find(o.input, pixels, scratch_)),
      has_weights_(has_weights) {
  if (p_.paired_) p_.paired_->stage(rows_, pixels.size(), weights_ + p_.weights_size(), scratch_);
  // Once the weights are in the cache, a task prefetches the input and output of the next block.
  next_[0] = p_.indirection_.input_of(o.input.x, next);
  next_[1] = {o.y.data + next.begin * o.y.stride, next.size() * o.y.stride};
}

Span IndirectGemm::Task::columns(Index i) const {
  const Index panel = i % p_.panels_.count();
  const Index first = i / p_.panels_.count() * p_.shape_.out_channels + p_.panels_.first(panel);
  return {first, first + p_.panels_.columns(panel)};
}

void IndirectGemm::Task::multiply(Index i, Product product) const {
  product.rows = rows_;
  product.row_count = pixels.size();
  product.shift = i / p_.panels_.count() * p_.indirection_.group_stride();
  product.panel = weights_ + p_.starts_[i];
  product.columns = p_.panels_.columns(i % p_.panels_.count());
  for (int k = 0; k < 2; ++k)
    product.lookahead[k] = part_of(next_[k], panels.size(), i - panels.begin);
  product.storage = p_.storage_;
  const float* tail = weights_ + p_.weights_size();
  const float* end = has_weights_ ? nullptr : tail;
  float* widened = p_.widened_.in(scratch_);
  if (p_.paired_)
    return p_.paired_->multiply(product, tail, columns(i).begin, scratch_, end, widened);
  p_.sums_[p_.sums_.size() > 1 ? i : 0].multiply(p_.kernels_, product, p_.partial_.in(scratch_),
                                                 end, widened);
}

Sums IndirectGemm::Task::multiply_integers(Index i, const Requantization* how) const {
  const OutputRows out = {p_.partial_.in(scratch_), p_.panels_.padded(i % p_.panels_.count())};
  multiply(i, {.out = out, .requantization = how});
  return {{out.data, out.stride}};
}

}  // namespace skerry::cpu
