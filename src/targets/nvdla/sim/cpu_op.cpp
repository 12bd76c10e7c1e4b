// Simulates the ops that NVIDIA's runtime computes on the CPU, with the same roundings.

#include <cmath>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {
namespace {

/// Rounds to the nearest fp16. A nudge far below a float's last bit makes ties go away from zero.
float as_half(float x) {
  const double nudged = x * (1 + 0x1p-40);
  return static_cast<float>(
      decode_float(DType::f16, encode_float(DType::f16, nudged, Overflow::saturate)));
}

CubeView view_of(std::string_view what, const CpuBuffer& b, const Addresses& addresses) {
  require(b.format == CpuBuffer::int8_format, "{} is not int8 in atoms of 8 bytes", what);
  require(b.channels > 0 && b.height > 0 && b.width > 0, "{} is empty", what);
  return addresses.view(what, b.address, b.offset,
                        {b.channels, b.height, b.width, b.line_stride, b.surface_stride});
}

class HostOp final : public SimulatedOp {
 public:
  HostOp(const CpuOp& op, const CpuBuffers& buffers, const Addresses& addresses) : op_(op) {
    require(op.type <= CpuOp::Type::softmax, "it is neither a power nor a softmax");
    require(std::isfinite(op.input_scale) && std::isfinite(op.output_scale) && op.output_scale != 0,
            "it cannot use the scales {} and {}", op.input_scale, op.output_scale);
    src = view_of("its input", buffers.src, addresses);
    dst = view_of("its output", buffers.dst, addresses);
    require(src.shape() == dst.shape(), "its input is {}, but its output {}", src.shape(),
            dst.shape());
    const Index run = round_up(src.layout.channels, atom);
    require(
        op.type == CpuOp::Type::power || (src.layout.extent() == run && dst.layout.extent() == run),
        "NVIDIA's softmax reads one run of bytes, so it takes only a single packed pixel");
    works_in_place = true;
  }

  void run(RunState& state) const override {
    Tensor tensor = state.dense(src);
    const std::span<std::int8_t> values = tensor.values<std::int8_t>();
    if (op_.type == CpuOp::Type::softmax) {
      softmax(values);
    } else {
      for (std::int8_t& q : values)
        q = quantized(std::pow(op_.shift + op_.scale * real(q), op_.power));
    }
    pack_features(dst.layout, values.data(), state.write(dst));
  }

 private:
  float real(std::int8_t q) const { return static_cast<float>(q) * op_.input_scale; }

  /// The runtime truncates. It leaves NaN undefined, which gives 0 on x86 and Arm.
  std::int8_t quantized(float y) const {
    const float q = y / op_.output_scale;
    return static_cast<std::int8_t>(std::isnan(q) ? 0 : std::clamp(q, -128.0F, 127.0F));
  }

  void softmax(std::span<std::int8_t> values) const {
    auto x = mapped(values, [&](std::int8_t q) { return as_half(real(q)); });
    const float largest = std::ranges::max(x);
    float sum = 0;
    for (float& value : x) sum += value = std::exp(value - largest);
    for (std::size_t i = 0; i < x.size(); ++i) values[i] = quantized(as_half(x[i] / sum));
  }

  CpuOp op_;
};

}  // namespace

std::unique_ptr<SimulatedOp> make_cpu_op(const CpuOp& op, const CpuBuffers& buffers,
                                         const Addresses& addresses) {
  return std::make_unique<HostOp>(op, buffers, addresses);
}

}  // namespace skerry::nvdla::sim
