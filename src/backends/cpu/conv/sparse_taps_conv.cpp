// With a wide dilation, or on a tiny image, most taps of a window lie in the padding, and the
// direct method would multiply zeros. Here each tap is a product of its own, over only the output
// pixels for which it meets the image. The price is one pass over the sums for each tap.

#include "backends/cpu/conv/convolution.h"

namespace skerry::cpu {
namespace {

class SparseTapsConv final : public Convolution {
 public:
  using Convolution::Convolution;

  std::string_view name() const override { return "sparse taps"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
      for (auto [panel, end] = tiling_.panels_of(task); panel < end; ++panel)
        run_panel(o, tiling_.rows_of(task), panel, scratch);
    });
  }

 private:
  void run_panel(const Operands& o, Span lines, Index panel, std::byte* scratch) const {
    const Index pixels = lines.size() * across_.out;
    const Index first = lines.begin * across_.out;
    const Index columns = panels_.columns(panel);
    const Epilogue epilogue = shifted(o.epilogue, first, panels_.first(panel));
    const OutputRows sums = {sums_.in(scratch), panels_.padded(panel)};
    std::fill_n(sums.data, pixels * sums.stride, 0.0F);
    if (epilogue.bias != nullptr) kernels_.activate({}, {epilogue.bias}, sums, pixels, columns);
    for (Index tap = 0; tap < down_.kernel * across_.kernel; ++tap)
      add_tap(o, lines, panel, tap, scratch);

    const OutputRows out = {o.y.data + first * o.y.stride + panels_.first(panel), o.y.stride};
    if (epilogue.residual.data == nullptr)
      return kernels_.activate(epilogue.activation, {sums.data, sums.stride}, out, pixels, columns);
    kernels_.arithmetic(Arithmetic::add, epilogue.activation, {sums.data, sums.stride},
                        epilogue.residual, out, pixels, columns);
  }

  void add_tap(const Operands& o, Span lines, Index panel, Index tap, std::byte* scratch) const {
    const TapsInside ys = outputs_inside(down_, tap / across_.kernel);
    const TapsInside xs = outputs_inside(across_, tap % across_.kernel);
    // Calls `visit(line in the block, input line, first row of the product)` for each output line
    // that the tap reaches, and gives the number of rows.
    const auto for_lines = [&](FunctionRef<void(Index, Index, Index)> visit) {
      Index rows = 0;
      for (Index line = lines.begin; line < lines.end && xs.count > 0; ++line) {
        const Index y = line % down_.out - ys.first;
        if (y < 0 || y >= ys.count) continue;
        visit(line - lines.begin, line / down_.out * down_.size + ys.position + y * down_.stride,
              rows);
        rows += xs.count;
      }
      return rows;
    };
    const Index rows = for_lines([&](Index, Index source, Index row) {
      point_at_rows(pointers_.in(scratch) + row,
                    o.x + (source * across_.size + xs.position) * channels_,
                    across_.stride * channels_, xs.count);
    });
    if (rows == 0) return;

    const Index padded = panels_.padded(panel);
    const Index depth = down_.kernel * across_.kernel * channels_;
    const Product product = {
        .rows = pointers_.in(scratch),
        .row_count = rows,
        .panel = o.weights + panels_.first(panel) * depth + tap * channels_ * padded,
        .columns = padded,
        .out = {products_.in(scratch), padded},
    };
    sum_.multiply(kernels_, product, partial_.in(scratch),
                  o.weights + panels_.padded_total() * depth);
    for_lines([&](Index line, Index, Index row) {
      float* sums = sums_.in(scratch) + (line * across_.out + xs.first) * padded;
      kernels_.arithmetic(Arithmetic::add, {}, {sums}, {product.out.data + row * padded}, {sums}, 1,
                          xs.count * padded);
    });
  }

  const Index channels_ = shape_.in_channels;
  const Panels panels_{kernels_, shape_.out_channels};
  const BlockedSum sum_{channels_};
  // All weights are read once for each block, so blocks are as large as L2 allows.
  const Index most_lines_ =
      divide_up(l2_floats() / 2, (channels_ + 2 * panels_.widest()) * across_.out);
  const Tiling tiling_{shape_.batch * down_.out, most_lines_, panels_.count(), threads_, true};
  const Index most_pixels_ = tiling_.tallest() * across_.out;
  const ScratchLayout::Array<const float*> pointers_ = layout_.add<const float*>(most_pixels_);
  const ScratchLayout::Array<float> partial_ =
      layout_.add<float>(sum_.partial_size(most_pixels_, panels_));
  const ScratchLayout::Array<float> products_ = layout_.add<float>(most_pixels_ * panels_.widest());
  const ScratchLayout::Array<float> sums_ = layout_.add<float>(most_pixels_ * panels_.widest());
};

}  // namespace

SharedConvolution make_sparse_taps(const KernelSet& kernels, const ConvShape& shape, int threads) {
  return std::make_shared<SparseTapsConv>(kernels, shape, threads);
}

}  // namespace skerry::cpu
