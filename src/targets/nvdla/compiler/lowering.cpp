#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {
namespace {

bool is_cube(const Shape& shape) {
  return !shape.empty() && shape.size() <= 4 && (shape.size() == 1 || shape[0] == 1) &&
         std::ranges::max(shape) <= max_dimension;
}

/// The cube with the most channels, and so the fewest positions, that holds that many elements.
FeatureLayout flat_cube(const Shape& shape) {
  const Index size = element_count(shape);

  for (Index width = divide_up(size, max_dimension); width <= max_dimension; ++width) {
    if (size % width == 0) return {size / width, 1, width};
  }
  fail("no cube of at most {} a side holds its input of shape {}", max_dimension, shape);
}

}  // namespace

QuantParams int8_params(const Operand& operand) {
  const QuantParams& quant = operand.quant;
  return {DType::i8, {quant.scale()}, {quant.zero_point() - (quant.dtype == DType::u8 ? 128 : 0)}};
}

FeatureLayout cube_of(const Shape& shape) {
  const std::size_t rank = shape.size();
  require(rank >= 1 && rank <= 4, "it has a tensor of rank {}, and the accelerator takes 1 to 4",
          rank);
  require(rank == 1 || shape[0] == 1, "it has a batch of {}, and the accelerator takes 1",
          shape[0]);
  require(is_cube(shape), "it has a tensor of shape {}, and no dimension may be over {}", shape,
          max_dimension);
  return {shape[rank == 1 ? 0 : 1], rank == 4 ? shape[2] : 1, rank >= 3 ? shape.back() : 1};
}

PlaneWindow engine_window(const Layer& layer) {
  PlaneWindow window = window_of(layer);
  for (WindowAxis* axis : {&window.y, &window.x}) {
    // A single window never strides and a single tap never dilates, so neither meets a limit.
    if (axis->out == 1) axis->stride = std::min(axis->stride, max_stride);
    if (axis->kernel == 1) axis->dilation = 1;
    require(axis->stride <= max_stride, "its stride is {}, and at most {} is possible",
            axis->stride, max_stride);
  }
  return window;
}

std::optional<FeatureLayout> folded_for_kernel(const FeatureLayout& cube) {
  const Index plane = cube.height * cube.width;
  for (Index width = max_kernel; width * max_kernel >= plane; --width) {
    if (plane % width == 0) return FeatureLayout{cube.channels, plane / width, width};
  }
  return std::nullopt;
}

Lowering::Lowering(const offload::Subnet& subnet) {
  for (const Operand& input : subnet.inputs) {
    const Feature feature = schedule.allocate({});
    schedule.buffers[feature.buffer].role = DlaBuffer::Role::input;
    schedule.inputs.push_back({input.name, feature.buffer});
    values_[input.id].feature = feature;
  }
}

Feature Lowering::feature_of(const Operand& operand, FunctionRef<FeatureLayout()> wanted) {
  const auto found = values_.find(operand.id);
  require(found != values_.end(), "its input '{}' is a constant", operand.name);
  Feature feature = found->second.feature;
  if (feature.layout.channels == 0) {
    FeatureLayout& port = schedule.buffers[feature.buffer].layout;
    if (port.channels == 0) port = wanted();
    feature.layout = port;
  }
  return feature;
}

Feature Lowering::any(const Operand& operand) {
  const Shape& shape = operand.shape;
  return feature_of(operand, [&] { return is_cube(shape) ? cube_of(shape) : flat_cube(shape); });
}

Feature Lowering::flat(const Operand& operand) {
  return feature_of(operand, [&] { return flat_cube(operand.shape); });
}

Feature Lowering::as(const Operand& operand, const FeatureLayout& cube) {
  const FeatureLayout packed = {cube.channels, cube.height, cube.width};
  Feature feature = feature_of(operand, [&] { return packed; });
  if (feature.layout.channels != cube.channels) {
    const std::string& reshape = values_.at(operand.id).reshaped_by;
    if (!reshape.empty()) {
      throw offload::LayerRejected{reshape,
                                   "it moves numbers between channels and positions, which the "
                                   "accelerator keeps in another order"};
    }
    fail("it needs '{}' in {} channels, but the accelerator holds it in {}", operand.name,
         cube.channels, feature.layout.channels);
  }
  feature.layout = packed;
  return feature;
}

void Lowering::alias(const Layer& layer) {
  const auto found = values_.find(layer.in(0).id);
  require(found != values_.end(), "its input is a constant");
  Value value = found->second;
  if (layer.in(0).shape != layer.out().shape) value.reshaped_by = layer.name;
  values_[layer.out().id] = std::move(value);
}

Feature Lowering::transformed(const Feature& src, const SdpConfig& sdp) {
  const Feature dst = schedule.allocate(src.layout);
  transform(schedule, src, sdp, dst);
  return dst;
}

Feature Lowering::requantized(const Feature& src, const QuantParams& from, const QuantParams& to) {
  return from == to ? src
                    : transformed(src, rescale(schedule, std::array{dequantizer_of(from)}, to));
}

void Lowering::finish(const Layer& layer, SdpConfig sdp,
                      FunctionRef<Feature(const SdpConfig&)> emit) {
  const QuantParams quant = int8_params(layer.out());
  const Index low = quant.quantize(layer.clamp.low);
  const Index high = quant.quantize(layer.clamp.high);
  const bool is_clamped = high == 127 && (low == -128 || sdp.take_floor(low));
  const Feature result = emit(sdp);
  values_[layer.out().id].feature =
      is_clamped ? result : transformed(result, clamp_between(low, high));
}

void Lowering::finish(const Layer& layer, const Feature& src, const SdpConfig& sdp) {
  finish(layer, sdp, [&](const SdpConfig& all) { return transformed(src, all); });
}

void Lowering::finish(const Layer& layer, const Convolution& convolution, const SdpConfig& sdp) {
  finish(layer, sdp, [&](const SdpConfig& all) {
    const Feature dst = schedule.allocate(convolution.result());
    convolve(schedule, convolution, all, dst);
    return dst;
  });
}

void Lowering::finish(const Layer& layer, const Feature& src, const QuantParams& from) {
  const QuantParams to = int8_params(layer.out());
  if (from == to) return finish(layer, SdpConfig(), [&](const SdpConfig&) { return src; });
  finish(layer, src, rescale(schedule, std::array{dequantizer_of(from)}, to));
}

DlaBuffer& Lowering::claim(const Feature& feature) {
  DlaBuffer& own = schedule.buffers[feature.buffer];
  if (own.role == DlaBuffer::Role::scratch && own.parent < 0 &&
      own.layout.channels == feature.layout.channels)
    return own;
  const int copy = transformed(feature, {}).buffer;
  return schedule.buffers[copy];
}

}  // namespace skerry::nvdla::compiler
