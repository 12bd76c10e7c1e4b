#include "targets/nvdla/compiler/engines.h"

namespace skerry::nvdla::compiler {
namespace {

/// Sets a field of a descriptor. The operators' limits should keep every value in range, and this
/// checks it.
template <class Field>
void set(Field& field, Index value) {
  field = static_cast<Field>(value);
  require(field == value, "{} is too large for its descriptor", value);
}

template <class Descriptor>
void set_window(Descriptor& op, const PlaneWindow& window, const AxisTile& rows,
                const AxisTile& columns) {
  set(op.stride_y, window.y.stride);
  set(op.stride_x, window.x.stride);
  set(op.pad_top, rows.before);
  set(op.pad_bottom, rows.after);
  set(op.pad_left, columns.before);
  set(op.pad_right, columns.after);
}

/// Kernels that run as one dense convolution.
struct KernelSlice {
  IndexRange kernels, channels;
};

std::vector<KernelSlice> slices_of(const GroupedWeights& filter, Index taps) {
  std::vector<KernelSlice> slices;
  for (Index k = 0; k < filter.kernels(); k += atom) {
    const Index count = std::min(atom, filter.kernels() - k);
    const auto [least, most] =
        std::ranges::minmax(std::span(filter.first_channels).subspan(k, count));
    const Index first = least / atom * atom;
    const KernelSlice slice = {{k, count}, {first, most + filter.depth - first}};
    if (!slices.empty()) {
      KernelSlice& last = slices.back();
      const Index begin = std::min(last.channels.first, first);
      const IndexRange both = {begin, std::max(last.channels.end(), slice.channels.end()) - begin};
      // The SDP needs 8 cycles for 8 results anyway, so up to 8 cycles of multiplying cost nothing.
      const Index blocks = divide_up(both.count, atom);
      if (blocks * taps <= atom ||
          blocks == divide_up(std::min(last.channels.count, slice.channels.count), atom)) {
        last = {{last.kernels.first, last.kernels.count + count}, both};
        continue;
      }
    }
    slices.push_back(slice);
  }
  return slices;
}

std::vector<std::int8_t> dense_weights(const GroupedWeights& filter, const KernelSlice& slice,
                                       Index taps) {
  std::vector<std::int8_t> dense(slice.kernels.count * slice.channels.count * taps);
  for (Index i = 0; i < slice.kernels.count; ++i) {
    const Index k = slice.kernels.first + i;
    const Index channel = filter.first_channels[k] - slice.channels.first;
    std::copy_n(&filter.weights[k * filter.depth * taps], filter.depth * taps,
                &dense[(i * slice.channels.count + channel) * taps]);
  }
  return dense;
}

ConvOp conv_op(const Convolution& convolution, const WeightLayout& weights, const Tiling& tiling,
               const AxisTile& rows, const AxisTile& columns) {
  ConvOp op;
  set_window(op, convolution.window, rows, columns);
  set(op.dilation_y, convolution.window.y.dilation);
  set(op.dilation_x, convolution.window.x.dilation);
  set(op.pad_value, convolution.pad_value);
  set(op.entries_per_slice, entries_per_slice(columns.inputs.count, weights.channels));
  set(op.data_banks, tiling.data_banks);
  set(op.weight_banks, tiling.weight_banks);
  set(op.input_height, rows.inputs.count);
  set(op.input_width, columns.inputs.count);
  set(op.input_channels, weights.channels);
  set(op.kernel_height, weights.height);
  set(op.kernel_width, weights.width);
  set(op.output_height, rows.outputs.count);
  set(op.output_width, columns.outputs.count);
  set(op.bytes_per_kernel, weights.kernel_bytes());
  op.kernel_channels = op.input_channels;
  op.release = op.input_height;
  if (tiling.keeps_weights) {
    op.weight_reuse = rows.outputs.first > 0 || columns.outputs.first > 0;
    op.skip_weight_release = &rows != &tiling.rows.back() || &columns != &tiling.columns.back();
  }
  return op;
}

void convolve_slice(Schedule& schedule, const Convolution& convolution, const KernelSlice& slice,
                    const SdpConfig& sdp, const Feature& dst) {
  const PlaneWindow& window = convolution.window;
  const WeightLayout layout = {slice.kernels.count, slice.channels.count, window.y.kernel,
                               window.x.kernel};
  const Tiling tiling = tile(window, layout);
  const std::string packed =
      pack_weights(layout, dense_weights(convolution.filter, slice, window.taps()));
  const IndexRange weights = {schedule.keep(packed, weight_alignment), layout.bytes()};
  const Feature src = convolution.src.channels(slice.channels);
  for (const AxisTile& rows : tiling.rows) {
    for (const AxisTile& columns : tiling.columns) {
      const Feature result = dst.part(rows.outputs, columns.outputs);
      const Feature sums = {.layout = result.layout};
      schedule.add({.descriptor = conv_op(convolution, layout, tiling, rows, columns),
                    .src = src.part(rows.inputs, columns.inputs),
                    .dst = sums,
                    .weights = weights});
      transform(schedule, sums, sdp.part(rows.outputs, columns.outputs), result);
    }
  }
}

}  // namespace

void convolve(Schedule& schedule, const Convolution& convolution, const SdpConfig& sdp,
              const Feature& dst) {
  for (const KernelSlice& slice : slices_of(convolution.filter, convolution.window.taps())) {
    convolve_slice(schedule, convolution, slice, sdp.channels(slice.kernels),
                   dst.channels(slice.kernels));
  }
}

void transform(Schedule& schedule, const Feature& src, const SdpConfig& sdp, const Feature& dst) {
  const SdpOp op = {.out_converter = sdp.converter, .x1 = sdp.x1.unit, .x2 = sdp.x2.unit};
  schedule.add({op, src, dst, sdp.x1.operand, sdp.x2.operand});
}

Feature pool(Schedule& schedule, const Feature& src, const PlaneWindow& window, PdpOp::Mode mode,
             Index pad_value) {
  const Feature dst = schedule.allocate({src.layout.channels, window.y.out, window.x.out});
  const AxisTile rows = cut(window.y, 1)[0];
  const Index widest = max_strip_width(window.y.kernel, window.y.stride);
  for (const AxisTile& columns : cut(window.x, divide_up(window.x.out, widest))) {
    PdpOp op;
    op.mode = mode;
    set_window(op, window, rows, columns);
    set(op.height_less_one, window.y.kernel - 1);
    set(op.width_less_one, window.x.kernel - 1);
    set(op.strip_inputs[0], columns.inputs.count);
    set(op.strip_outputs[0], columns.outputs.count);
    for (Index i = 0; i < std::ssize(op.pad_values); ++i)
      set(op.pad_values[i], (i + 1) * pad_value);
    schedule.add(
        {op, src.part(rows.inputs, columns.inputs), dst.part(rows.outputs, columns.outputs)});
  }
  return dst;
}

}  // namespace skerry::nvdla::compiler
