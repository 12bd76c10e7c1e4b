// Simulates the convolution engine with the CPU's own integer kernels. Their sums are exact,
// because a kernel that fits the buffer cannot overflow 32 bits.

#include "targets/nvdla/sim/conv.h"

#include <numeric>

#include "backends/cpu/quantized/integer_conv.h"
#include "core/platform/cpu.h"
#include "core/platform/memory.h"

namespace skerry::nvdla::sim {

struct ConvMaker::Filters {
  Index groups = 1;
  cpu::PackedIntegers packed;
  std::vector<std::int32_t> sums;  ///< The sum of each kernel's weights
};

namespace {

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
  const ConvOp& op = conv.op;
  return {.groups = groups,
          .in_channels = op.input_channels / groups,
          .out_channels = conv.surface.dst.channels / groups,
          .window = window_of(op)};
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
  check_conv(conv, before_);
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
