#include "targets/nvdla/sim/conv.h"

namespace skerry::nvdla::sim {
namespace {

void check_features(const ConvOp& op) {
  require_int8(op.in_precision);
  require_int8(op.out_precision);
  require(op.winograd == 0, "it asks for Winograd, which nv_small lacks");
  require(op.compressed_weights == 0, "its weights are compressed, which nv_small cannot read");
  require_within("its batch", op.batch, 1, 1);
  require(op.data_format == ConvOp::feature_format && op.pixel_mapping == 0 &&
              op.post_extension == 0 && op.mean_format == 0,
          "it reads pixels, but the simulator models only features");
  const Converter& in = op.in_converter;
  require(in.enable == 0 || (in.scale == 1 && in.offset == 0 && in.truncate == 0),
          "it rescales its input, which the simulator does not model");
  require_within("its output's scale", op.out_converter.scale, 1, 1);
  require_within("its output's offset", op.out_converter.offset, 0, 0);
  require_within("its truncation", op.out_converter.truncate, 0, max_conv_truncate);
  require_within("its pad value", op.pad_value, -128, 127);
}

void check_conv_axis(std::string_view axis, const WindowAxis& window) {
  const auto [size, kernel, stride, dilation, before, after, out] = window;
  require_within(format("its kernel's {}", axis), kernel, 1, max_kernel);
  require_within(format("its stride in {}", axis), stride, 1, max_stride);
  require_within(format("its dilation in {}", axis), dilation, 1, max_dilation);
  const Index reach = skerry::reach(window);
  require_within(format("its leading padding in {}", axis), before, 0,
                 std::min(reach - 1, max_pad_before));
  require_within(format("its trailing padding in {}", axis), after, 0,
                 std::min(reach - 1, max_pad_after));
  const Index padded = before + size + after;
  require(padded >= reach, "its kernel spans {} in {}, but its padded input only {}", reach, axis,
          padded);
  const Index fit = (padded - reach) / stride + 1;
  require_within(format("its output's {}", axis), out, fit, fit);
}

/// The descriptors repeat several sizes, for different units of the engine. They must all agree.
void check_sizes(const ConvDescriptors& conv) {
  const auto& [op, surface] = conv;
  const Cube& src = surface.src;
  const Cube& dst = surface.dst;
  require(op.input_width == src.width && op.input_height == src.height &&
              op.input_channels == src.channels && op.kernel_channels == src.channels &&
              op.output_width == dst.width && op.output_height == dst.height,
          "the sizes in its op and in its cubes differ");
  check_conv_axis("width", window_of(op)[1]);
  check_conv_axis("height", window_of(op)[0]);
  require(dst.width > 1 || dst.height > 1 || dst.line_stride == atom,
          "its output is a single pixel, so the firmware wants a line stride of {}", atom);
  const WeightLayout weights = weight_layout(conv);
  require_within("its count of bytes per kernel", op.bytes_per_kernel, weights.kernel_bytes(),
                 weights.kernel_bytes());
  require_within("the size of its weights", surface.weights.size, weights.bytes(),
                 round_up(weights.bytes(), weight_margin));
}

void check_buffer(const ConvDescriptors& conv) {
  const ConvOp& op = conv.op;
  const Index slice = entries_per_slice(op.input_width, op.input_channels);
  require_within("its count of entries per slice", op.entries_per_slice, slice, slice);
  require_within("its fetch grain", op.fetch_grain, 1, max_release);
  require_within("its count of slices to release", op.release, 1,
                 std::min<Index>(op.input_height, max_release));
  require(op.data_banks + op.weight_banks <= bank_count,
          "it takes {} banks for data and {} for weights, but the buffer has {}", op.data_banks,
          op.weight_banks, bank_count);
  const Index for_data = divide_up(slice * op.input_height, bank_entries);
  require(op.data_banks >= for_data, "its input needs {} banks of the buffer, but has {}", for_data,
          op.data_banks);
  const WeightLayout weights = weight_layout(conv);
  const bool keeps = op.skip_weight_release != 0 || op.weight_reuse != 0;
  const Index kernels = keeps ? weights.kernels : std::min(weights.kernels, atom);
  const Index for_weights = divide_up(kernels * weights.kernel_bytes(), bank_bytes);
  require(op.weight_banks >= for_weights, "{} {} banks of the buffer, but it has {}",
          keeps ? "the weights that it keeps need" : "a group of its kernels needs", for_weights,
          op.weight_banks);
}

bool same(const Cube& a, const Cube& b) { return std::memcmp(&a, &b, sizeof(Cube)) == 0; }

void check_reuse(const ConvDescriptors& conv, const std::optional<ConvDescriptors>& before) {
  const ConvOp& op = conv.op;
  require((op.data_reuse | op.weight_reuse | op.skip_data_release | op.skip_weight_release) <= 1,
          "a flag for reuse of the buffer is neither 0 nor 1");
  const bool same_banks = before && before->op.data_banks == op.data_banks &&
                          before->op.weight_banks == op.weight_banks;
  require(op.weight_reuse == 0 || (same_banks && before->op.skip_weight_release != 0 &&
                                   same(before->surface.weights, conv.surface.weights)),
          "it reuses weights that the convolution before it did not leave in the same banks");
  require(op.data_reuse == 0 || (same_banks && before->op.skip_data_release != 0 &&
                                 same(before->surface.src, conv.surface.src)),
          "it reuses an input that the convolution before it did not leave in the same banks");
}

}  // namespace

void check_conv(const ConvDescriptors& conv, const std::optional<ConvDescriptors>& before) {
  check_features(conv.op);
  check_sizes(conv);
  check_buffer(conv);
  check_reuse(conv, before);
}

}  // namespace skerry::nvdla::sim
