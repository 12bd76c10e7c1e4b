#include "tools/commands/compile/microcontroller/metadata.h"

#include <algorithm>
#include <numeric>

#include "core/base/convert.h"
#include "core/base/dtype.h"
#include "targets/cortex_m/compiler/plan/emulator.h"
#include "tools/data/images/preprocessor.h"
#include "tools/data/truth/labels.h"

namespace skerry::cortex_m {
namespace {

/// The metadata's image sizes may be for another input shape than the compiled one. The compiled
/// shape then wins.
ImagePreprocessor feed_for(const ValueInfo& input, const Preprocess& recorded) {
  try {
    return {input, recorded};
  } catch (const Error&) {
    Preprocess resized = recorded;
    resized.resize = declared_image_size(input);
    resized.crop = recorded.letterbox ? std::nullopt : resized.resize;
    return {input, resized};
  }
}

Floats for_each_channel(const std::vector<double>& values, Index channels, float otherwise) {
  if (values.size() > 1) return {values.begin(), values.end()};
  return Floats(channels, values.empty() ? otherwise : static_cast<float>(values[0]));
}

/// An image of one row that holds each pixel value once.
Image ramp() {
  Image image = Image::make(1, pixel_values, 1);
  std::iota(image.row(0), image.row(0) + pixel_values, 0);
  return image;
}

/// Maps each pixel value through the commands' own preprocessing to what the device stores. If all
/// channels agree, the table has one row.
Tensor table_for(const Preprocess& steps, Index channels, Port port) {
  const std::vector<Dimension> shape = {{1}, {channels}, {1}, {pixel_values}};
  const ImagePreprocessor feed(
      {port.name, port.model_dtype, shape},
      {.scale = steps.scale, .mean = steps.mean, .deviation = steps.deviation});
  std::vector<double> values = to_doubles(feed(ramp()));
  if (std::equal(values.begin() + pixel_values, values.end(), values.begin()))
    values.resize(pixel_values);
  port.shape = {std::ssize(values) / pixel_values, pixel_values};
  port.strides = strides_of(port.shape);
  return to_device(port, Tensor::of(port.shape, values));
}

PixelInput described(const ImagePreprocessor& feed, const Port& port, int number) {
  const Preprocess& steps = feed.steps();
  const ImageSize size = feed.place({1, 1}).kept;
  const Shape sample = feed({Tensor::zeros(DType::u8, {1, 1, 1})}).shape();
  const Index channels = element_count(sample) / (size.height * size.width);
  return {.number = number,
          .height = size.height,
          .width = size.width,
          .channels = channels,
          .is_planar = channels == 3 && sample.end()[-3] == 3,
          .is_bgr = steps.bgr && channels > 1,
          .scale = static_cast<float>(*steps.scale),
          .mean = for_each_channel(steps.mean, channels, 0),
          .deviation = for_each_channel(steps.deviation, channels, 1),
          .description = feed.description(),
          .table = table_for(steps, channels, port)};
}

std::vector<PixelInput> pixel_inputs_of(const FirmwarePlan& plan, const ModelInfo& info) {
  if (!mentions_pixels(info.metadata)) return {};
  const Preprocess recorded = with_metadata({}, info.metadata);
  // Only the inputs of the highest rank count, since a state or a feature vector could pass for a
  // gray image.
  std::size_t rank = 2;
  for (const ValueInfo& input : info.inputs) {
    if (takes_images(input)) rank = std::max(rank, input.shape->size());
  }
  const auto stated = recorded.crop ? recorded.crop : recorded.resize;
  std::vector<PixelInput> inputs;
  for (int i = 0; i < std::ssize(info.inputs); ++i) {
    const ValueInfo& input = info.inputs[i];
    if (input.shape->size() != rank) continue;
    const bool is_flat_image =
        rank == 2 && stated && input.shape->back().size == stated->height * stated->width;
    const bool is_scaled = recorded.has_scaling() || !is_float(input.dtype);
    if ((takes_images(input) || is_flat_image) && is_scaled)
      inputs.push_back(described(feed_for(input, recorded), plan.inputs[i], i));
  }
  return inputs;
}

Strings labels_of(const FirmwarePlan& plan, const ModelInfo& info) {
  const Labels labels = labels_in(info.metadata);
  Strings names;
  if (score_count(plan) > 0 && score_count(plan) != labels.size()) return names;
  for (Index i = 0; i < labels.size(); ++i) names.push_back(labels.name(i));
  return names;
}

}  // namespace

Index score_count(const FirmwarePlan& plan) {
  if (plan.outputs.size() != 1) return 0;
  const Shape& shape = plan.outputs[0].model_shape;
  const Index count = element_count(shape);
  const bool are_scores = is_float(plan.outputs[0].model_dtype) && count > 1;
  return are_scores && std::ranges::count(shape, count) == 1 ? count : 0;
}

void read_metadata(const ModelInfo& info, FirmwarePlan& plan) {
  plan.pixel_inputs = pixel_inputs_of(plan, info);
  plan.labels = labels_of(plan, info);
}

}  // namespace skerry::cortex_m
