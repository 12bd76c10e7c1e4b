#include "backends/cpu/quantized/integer_conv.h"

#include "backends/cpu/conv/indirect_gemm.h"

namespace skerry::cpu {
namespace {

class IntegerDirect final : public IntegerConvolution {
 public:
  IntegerDirect(const KernelSet& kernels, const PackedIntegers& weights, const ConvShape& shape,
                int threads)
      : IntegerConvolution(kernels, shape, threads),
        staging_(staging_of(weights.method)),
        product_(kernels, shape, staging_, threads, weights.repeats) {}

  std::string_view name() const override {
    const bool of_bytes = staging_ >= Staging::quads;
    if (product_.is_pointwise()) return of_bytes ? "int8 gemm" : "int16 gemm";
    return of_bytes ? "int8 direct" : "int16 direct";
  }
  Index scratch_bytes() const override { return product_.scratch_bytes(); }

  void run(ThreadPool& pool, const Operands& o) const override {
    product_.run(pool, {{o.x, {}, o.zero}, o.weights, output(o, 0, 0), o.scratch},
                 [&](const IndirectGemm::Task& task) {
                   const auto [first, end] = task.panels;
                   for (Index i = first; i < end; ++i) run_panel(o, task, i);
                   if (!o.epilogue.range) return;  // The product has finished floats
                   finish(o, task.pixels, {task.columns(first).begin, task.columns(end - 1).end});
                 });
  }

 private:
  void run_panel(const Operands& o, const IndirectGemm::Task& task, Index panel) const {
    const Span columns = task.columns(panel);
    Rescaling how = rescaling(o, columns.begin);
    if (staging_ != Staging::pairs) {  // The input still has its zero point
      const float* weight_sums = o.weights + product_.weights_size() + columns.begin;
      how.weight_sums = reinterpret_cast<const std::int32_t*>(weight_sums);
      how.input_zero = o.zero - byte_shift(kernels_, staging_);
    }
    const OutputBytes out = output(o, task.pixels.begin, columns.begin);
    if (o.epilogue.range) return task.requantize(panel, {how, *o.epilogue.range, out});
    if (how.scale == nullptr) return write(o, how, task.sum(panel), task.pixels, columns);
    const Epilogue floats = shifted(o.epilogue.floats, task.pixels.begin, columns.begin);
    task.requantize(panel, {how, {}, out, &floats});
  }

  const Staging staging_;
  const IndirectGemm product_;
};

/// A product of one or two rows, on one thread. Such a panel takes so little time that planning
/// each one, as `IndirectGemm` does, would add a third to it.
class IntegerRows final : public IntegerConvolution {
 public:
  static constexpr Index most_rows = 2;

  static bool takes(const PackedIntegers& weights, const ConvShape& shape) {
    const auto is_plain = [](const WindowAxis& s) {
      return s.kernel == 1 && s.stride == 1 && !is_padded(s) && s.out == s.size;
    };
    return has_plain_bytes(weights, shape) && std::ranges::all_of(shape.window, is_plain) &&
           shape.batch * volume(shape.window, &WindowAxis::out) <= most_rows;
  }

  IntegerRows(const KernelSet& kernels, IntegerMethod method, const ConvShape& shape)
      : IntegerConvolution(kernels, shape, 1),
        shift_(byte_shift(kernels, staging_of(method))),
        multiply_(byte_kernel(kernels, method)) {
    for (Index i = 0; i <= panels_.count(); ++i) firsts_.push_back(panels_.first(i));
  }

  std::string_view name() const override { return "int8 gemm"; }

  void run(ThreadPool& /*pool*/, const Operands& o) const override {
    float* x = staged_.in(o.scratch);
    kernels_.integers->shift({o.x, shape_.in_channels}, shift_,
                             {reinterpret_cast<Byte*>(x), run_.length * Index{sizeof(float)}},
                             rows_, shape_.in_channels);
    const std::array<const float*, most_rows> rows = {x, x + run_.length};
    const Index width = firsts_.back();
    Product product = {.rows = rows.data(), .row_count = rows_, .runs = &run_, .run_count = 1};
    for (Index i = 0; i < panels_.count(); ++i) {
      const Index panel = o.backwards ? panels_.count() - 1 - i : i;
      product.panel = o.weights + firsts_[panel] * run_.length;
      product.columns = firsts_[panel + 1] - firsts_[panel];
      product.out = {sums_.in(o.scratch) + firsts_[panel], width};
      multiply_(product);
    }
    Rescaling how = rescaling(o, 0);
    how.weight_sums = reinterpret_cast<const std::int32_t*>(o.weights + width * run_.length);
    how.input_zero = o.zero - shift_;
    write(o, how, {{sums_.in(o.scratch), width}}, {0, rows_}, {0, shape_.out_channels});
    finish(o, {0, rows_}, {0, shape_.out_channels});
  }

 private:
  const int shift_;
  const BlockedSum::Kernel multiply_;
  const Index rows_ = shape_.batch * down_.out * across_.out;
  const Run run_ = {0, divide_up(shape_.in_channels, 4)};
  const Panels panels_{kernels_, shape_.out_channels};
  std::vector<Index> firsts_;  // The first column of each panel, and their end
  const ScratchLayout::Array<float> staged_ = layout_.add<float>(most_rows * run_.length);
  const ScratchLayout::Array<float> sums_ = layout_.add<float>(rows_ * panels_.padded_total());
};

}  // namespace

Rescaling IntegerConvolution::rescaling(const Operands& o, Index column) {
  const auto from_first = [&](auto* row) { return row != nullptr ? row + column : row; };
  return {.bias = from_first(o.epilogue.bias),
          .scale = from_first(o.epilogue.scale),
          .shift = from_first(o.epilogue.shift)};
}

OutputBytes IntegerConvolution::output(const Operands& o, Index pixel, Index column) {
  const Index width = o.epilogue.range ? 1 : sizeof(float);
  return {static_cast<Byte*>(o.y) + (pixel * o.y_stride + column) * width, o.y_stride * width};
}

void IntegerConvolution::write(const Operands& o, const Rescaling& how, Sums sums, Span pixels,
                               Span columns) const {
  const OutputBytes out = output(o, pixels.begin, columns.begin);
  if (o.epilogue.range) {
    kernels_.integers->requantize(sums, {how, *o.epilogue.range, out}, pixels.size(),
                                  columns.size());
  } else {
    kernels_.integers->rescale(sums, how, {reinterpret_cast<float*>(out.data), o.y_stride},
                               pixels.size(), columns.size());
  }
}

void IntegerConvolution::finish(const Operands& o, Span pixels, Span columns) const {
  const IntegerEpilogue& e = o.epilogue;
  const OutputBytes out = output(o, pixels.begin, columns.begin);
  if (!e.range) {
    return kernels_.integers->finish_floats(shifted(e.floats, pixels.begin, columns.begin),
                                            {reinterpret_cast<float*>(out.data), o.y_stride}, 0,
                                            pixels.size(), columns.size());
  }
  const ByteRows in = {out.data, out.stride};
  if (e.table != nullptr)
    kernels_.integers->look_up(e.table, in, out, pixels.size(), columns.size());
  if (e.residual.data == nullptr) return;
  const ByteRows residual = {e.residual.data + pixels.begin * e.residual.stride + columns.begin,
                             e.residual.stride};
  kernels_.integers->combine(e.combination, in, residual, out, pixels.size(), columns.size());
}

SharedIntegerConv make_convolution(const KernelSet& kernels, const PackedIntegers& weights,
                                   const ConvShape& shape, int threads) {
  if (weights.method == IntegerMethod::depthwise)
    return make_integer_depthwise(kernels, shape, threads);
  if (weights.method == IntegerMethod::depthwise_quads)
    return make_depthwise_quads(kernels, shape, threads);
  // Integers multiply at least twice as fast as floats. A single row is bound by its weights.
  const Index work = std::max(shape.macs(), 4 * packed_size(kernels, Method::direct, shape)) / 2;
  threads = worthwhile_threads(kernels, static_cast<double>(work), threads);
  if (weights.method == IntegerMethod::winograd2 || weights.method == IntegerMethod::winograd4)
    return make_integer_winograd(kernels, weights.method, shape, threads);
  if (threads == 1 && IntegerRows::takes(weights, shape))
    return std::make_shared<IntegerRows>(kernels, weights.method, shape);
  return skipping_padding(kernels, weights, shape, threads,
                          std::make_shared<IntegerDirect>(kernels, weights, shape, threads));
}

void max_pool_bytes(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                    const Window& window, const Byte* x, OutputBytes y) {
  const WindowAxis& down = window[0];
  const WindowAxis& across = window[1];
  const Index cost = across.out * channels * divide_up(volume(window, &WindowAxis::kernel), 16);
  parallel_for(pool, batch * down.out, cost, [&](Index index) {
    const auto [first_tap, lines, top] = taps_inside(down, index % down.out);
    Byte* out = y.data + index * across.out * y.stride;
    const Byte* line = x + (index / down.out * down.size + top) * across.size * channels;
    for (Index i = 0; i < across.out;) {
      // One call takes all neighbouring windows that meet no padding.
      const TapsInside taps = taps_inside(across, i);
      const Index whole = (across.size - taps.position - reach(across)) / across.stride + 1;
      const Index count = taps.count == across.kernel ? std::min(whole, across.out - i) : 1;
      kernels.integers->largest({line + taps.position * channels, across.stride * channels},
                                {lines, down.dilation * across.size * channels},
                                {taps.count, across.dilation * channels},
                                {out + i * y.stride, y.stride}, count, channels);
      i += count;
    }
  });
}

}  // namespace skerry::cpu
