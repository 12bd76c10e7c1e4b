// Simulates the convolution engine with the CPU's own integer kernels. Their sums are exact,
// because a kernel that fits the buffer cannot overflow 32 bits.

#include "targets/nvdla/sim/op.h"

#include <numeric>

#include "backends/cpu/quantized/integer_conv.h"
#include "core/base/geometry/window.h"
#include "core/platform/cpu.h"
#include "core/platform/memory.h"

namespace skerry::nvdla::sim {

struct ConvMaker::Filters {
  Index groups = 1;
  cpu::PackedIntegers packed;
  std::vector<std::int32_t> sums;  ///< The sum of each kernel's weights
};

namespace {

/// Along the height, then the width.
Window window_of(const ConvOp& op) {
  return {{op.input_height, op.kernel_height, op.stride_y, op.dilation_y, op.pad_top, op.pad_bottom,
           op.output_height},
          {op.input_width, op.kernel_width, op.stride_x, op.dilation_x, op.pad_left, op.pad_right,
           op.output_width}};
}

WeightLayout weight_layout(const ConvDescriptors& conv) {
  return {conv.surface.dst.channels, conv.op.kernel_channels, conv.op.kernel_height,
          conv.op.kernel_width};
}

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

/// `before` is the task's previous convolution, whose data or weights may still be in the buffer.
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

using Filters = ConvMaker::Filters;
using Weights = std::vector<std::int8_t>;

const cpu::KernelSet& host_kernels() { return cpu::kernel_set(default_isa()); }

/// Kernel `k`'s weights for the channels of its own group.
std::span<const std::int8_t> own_block(const WeightLayout& layout, const Weights& weights,
                                       Index groups, Index k) {
  const Index block = layout.kernel_bytes() / groups;
  return std::span(weights).subspan(
      k * layout.kernel_bytes() + k / (layout.kernels / groups) * block, block);
}

/// The hardware has no groups, so a grouped layer arrives as a dense one with zeros outside its
/// diagonal blocks. This finds the largest number of groups that leaves out only zeros, which is
/// faster to simulate.
Index hidden_groups(const WeightLayout& layout, const Weights& weights) {
  const auto is_zero = [](std::int8_t w) { return w == 0; };
  const auto holds = [&](Index groups) {
    for (Index k = 0; k < layout.kernels; ++k) {
      const std::int8_t* kernel = weights.data() + k * layout.kernel_bytes();
      const auto own = own_block(layout, weights, groups, k);
      if (!std::all_of(kernel, own.data(), is_zero) ||
          !std::all_of(own.data() + own.size(), kernel + layout.kernel_bytes(), is_zero)) {
        return false;
      }
    }
    return true;
  };
  const Index most = std::gcd(layout.kernels, layout.channels);
  for (Index groups = most; groups > 1; --groups) {
    if (most % groups == 0 && holds(groups)) return groups;
  }
  return 1;
}

ConvShape shape_of(const ConvDescriptors& conv, Index groups) {
  return {.groups = groups,
          .in_channels = conv.op.input_channels / groups,
          .out_channels = conv.surface.dst.channels / groups,
          .window = window_of(conv.op)};
}

std::shared_ptr<const Filters> prepare(const ConvDescriptors& conv, const std::int8_t* bytes) {
  const WeightLayout layout = weight_layout(conv);
  const Weights all = unpack_weights(layout, bytes);
  Filters filters = {hidden_groups(layout, all)};
  Weights kept;
  kept.reserve(all.size() / filters.groups);
  for (Index k = 0; k < layout.kernels; ++k) {
    const auto own = own_block(layout, all, filters.groups, k);
    kept.insert(kept.end(), own.begin(), own.end());
    filters.sums.push_back(std::accumulate(own.begin(), own.end(), 0));
  }
  ThreadPool alone(1);
  filters.packed = cpu::pack_weights(
      host_kernels(), alone, shape_of(conv, filters.groups),
      {reinterpret_cast<const cpu::Byte*>(kept.data()), true, std::vector<Index>(layout.kernels)});
  return std::make_shared<const Filters>(std::move(filters));
}

class Conv final : public SimulatedOp {
 public:
  Conv(const ConvDescriptors& conv, std::shared_ptr<const Filters> filters)
      : filters_(std::move(filters)),
        shape_(shape_of(conv, filters_->groups)),
        pad_value_(conv.op.pad_value),
        truncate_(conv.op.out_converter.truncate) {}

  void run(RunState& state) const override {
    const auto conv =
        make_convolution(host_kernels(), filters_->packed, shape_, state.pool.threads());
    const Index input_bytes = round_up(src.layout.elements(), memory_alignment);
    std::byte* scratch = state.scratch(input_bytes + conv->scratch_bytes());
    auto* input = reinterpret_cast<cpu::Byte*>(scratch);
    gather(state.read(src), input);

    // The CPU's kernels subtract the pad value from every input, as a zero point. This bias adds it
    // back.
    std::vector<std::int32_t> bias = filters_->sums;
    for (std::int32_t& sum : bias) sum *= pad_value_;
    std::int32_t* sums = state.new_sums(dst.layout);
    const Index stride = dst.layout.surfaces() * atom;
    conv->run(state.pool, {input,
                           pad_value_ + 128,
                           filters_->packed.words.values<float>().data(),
                           {.bias = bias.data()},
                           sums,
                           stride,
                           scratch + input_bytes});

    for (std::int32_t* pixel = sums; pixel != sums + dst.layout.extent(); pixel += stride) {
      std::fill(pixel + dst.layout.channels, pixel + stride, 0);
      for (Index k = 0; k < stride && truncate_ != 0; ++k)
        pixel[k] = static_cast<std::int32_t>(shift_right(pixel[k], truncate_));
    }
  }

 private:
  /// Copies the input cube to unsigned bytes with the channels last.
  void gather(const std::int8_t* cube, cpu::Byte* out) const {
    const FeatureLayout layout = src.layout;
    for (Index y = 0; y < layout.height; ++y) {
      for (Index x = 0; x < layout.width; ++x) {
        for (Index c = 0; c < layout.channels; c += atom) {
          std::uint64_t lanes = 0;
          std::memcpy(&lanes, cube + layout.offset(c, y, x), atom);
          lanes ^= 0x8080808080808080;
          const Index count = std::min(atom, layout.channels - c);
          std::memcpy(out, &lanes, count);
          out += count;
        }
      }
    }
  }

  std::shared_ptr<const Filters> filters_;
  ConvShape shape_;
  int pad_value_;
  int truncate_;
};

}  // namespace

std::unique_ptr<SimulatedOp> ConvMaker::make(const ConvDescriptors& conv,
                                             const Addresses& addresses) {
  const auto& [op, surface] = conv;
  const CubeView src = addresses.features("its input", surface.src);
  const CubeView dst = addresses.features("its output", surface.dst);
  require(!src.is_streamed(), "its input is streamed, but a convolution reads only memory");
  require(dst.is_streamed(), "its output lies in memory, but a convolution can only feed the SDP");
  check_features(op);
  check_sizes(conv);
  check_buffer(conv);
  check_reuse(conv, before_);
  before_ = conv;

  const WeightLayout layout = weight_layout(conv);
  const CubeView weights =
      addresses.stored("its weight cube", surface.weights, {atom, 1, layout.bytes() / atom});
  Memories& memories = addresses.memories();
  require(weights.offset % weight_alignment == 0,
          "its weights start at byte {}, which is no multiple of {}", weights.offset,
          weight_alignment);
  require(memories.is_constant(weights.memory),
          "its weights are not constant, which the simulator does not model");
  auto& filters =
      filters_[{weights.memory, weights.offset, layout.kernels, layout.channels, layout.height,
                layout.width, op.stride_x, op.stride_y, op.dilation_x, op.dilation_y}];
  if (!filters) {
    filters = prepare(conv, memories.constants(weights.memory) + weights.offset);
    memories.count_bytes(static_cast<Index>(filters->packed.words.byte_size()));
  }
  auto result = std::make_unique<Conv>(conv, filters);
  result->src = src;
  result->dst = dst;
  return result;
}

}  // namespace skerry::nvdla::sim
