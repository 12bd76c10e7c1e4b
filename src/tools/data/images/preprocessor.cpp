#include "tools/data/images/preprocessor.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/images/resize.h"

namespace skerry {
namespace {

/// The YOLO models are trained with this gray as padding.
constexpr std::uint8_t letterbox_gray = 114;

/// A layout such as "NCHW", or nothing if the sizes are not those of an image.
std::string layout_of(const Shape& sizes) {
  switch (sizes.size()) {
    case 4:
      if (is_channel_count(sizes[1])) return "NCHW";
      if (is_channel_count(sizes[3])) return "NHWC";
      if (sizes[1] < 0 && (sizes[3] < 0 || sizes[3] > 4)) return "NCHW";
      return sizes[1] > 4 && sizes[3] < 0 ? "NHWC" : "";
    case 3: return sizes[0] == 3 ? "CHW" : is_channel_count(sizes[2]) ? "HWC" : "NHW";
    case 2: return "NF";
    default: return "";
  }
}

Shape sizes_of(const ValueInfo& input) {
  return input.shape ? declared_sizes(input) : Shape(4, -1);
}

/// The size of the gray image that has `count` pixels: as stated, or else square.
std::optional<ImageSize> unflattened(Index count, std::optional<ImageSize> stated) {
  if (stated && stated->height * stated->width == count) return stated;
  const Index side = count > 0 ? std::llround(std::sqrt(static_cast<double>(count))) : 0;
  if (side > 1 && side * side == count) return ImageSize{side, side};
  return {};
}

double of_channel(const std::vector<double>& values, Index channel, double otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

[[noreturn]] void ask_for_scaling(const ValueInfo& input, Index channels) {
  throw UnknownScaling(format(
      "the model does not say how pixels are scaled for its input '{}', and a wrong scaling ruins "
      "its results. Give the one that it was trained with:\n"
      "{}"
      "  --preprocess unit      0 to 1\n"
      "  --preprocess signed    -1 to 1\n"
      "  --preprocess raw       0 to 255\n"
      "or your own, with --scale, --mean and --std{}",
      printable(input.name),
      channels == 3 ? "  --preprocess imagenet  ImageNet's mean, deviation and crop\n" : "",
      channels == 3 ? ". Add --bgr if it takes blue first" : ""));
}

}  // namespace

bool takes_images(const ValueInfo& input) {
  const ImageSize size = declared_image_size(input);
  return (is_float(input.dtype) || is_integer(input.dtype)) && size.height != 0 && size.width != 0;
}

bool takes_colour(const ValueInfo& input) {
  const Shape sizes = sizes_of(input);
  const std::size_t axis = layout_of(sizes).find('C');
  return takes_images(input) && axis != std::string::npos && sizes[axis] != 1;
}

bool looks_like_pictures(const Array& array, const ValueInfo& input) {
  constexpr Index least_side = 16;
  constexpr Index most_examined = 1 << 20;
  if (array.dtype() != DType::u8 || !is_float(input.dtype) || !input.shape || !takes_images(input))
    return false;
  const ImageSize size = declared_image_size(input);
  if (input.shape->size() < 4 && std::min(size.height, size.width) < least_side) return false;
  const Tensor start = array.read(0, {std::min(element_count(array.shape()), most_examined)});
  return std::ranges::any_of(start.values<std::uint8_t>(), [](std::uint8_t x) { return x > 1; });
}

ImageSize declared_image_size(const ValueInfo& input) {
  const Shape sizes = sizes_of(input);
  const std::string layout = layout_of(sizes);
  if (layout == "NF") return unflattened(sizes[1], {}).value_or(ImageSize());
  if (layout.empty()) return {};
  return {sizes[layout.find('H')], sizes[layout.find('W')]};
}

ImagePreprocessor::ImagePreprocessor(const ValueInfo& input, Preprocess preprocess,
                                     std::optional<ImageSize> source)
    : steps_(std::move(preprocess)), size_(declared_image_size(input)) {
  const Shape sizes = sizes_of(input);
  if (is_float(input.dtype) || is_integer(input.dtype)) layout_ = layout_of(sizes);
  const std::size_t axis = layout_.find('C');
  channels_ = axis == std::string::npos ? 1 : sizes[axis] > 0 ? sizes[axis] : 3;
  if (layout_ == "NF") {
    const auto stated = steps_.crop ? steps_.crop : steps_.resize ? steps_.resize : source;
    size_ = unflattened(sizes[1], stated).value_or(ImageSize());
  }
  require(!layout_.empty() && size_.height != 0 && size_.width != 0,
          "the model's input '{}' is {}, which is not an image of 1 or 3 channels; give it an "
          "array, such as a .npy file",
          input.name, type_text(input));
  resolve_sizes(input);
  resolve_scaling(input);
  steps_.imagenet = steps_.standalone = false;
}

void ImagePreprocessor::resolve_sizes(const ValueInfo& input) {
  auto& resize = steps_.resize;
  auto& crop = steps_.crop;
  const bool fixed = size_.height > 0 && size_.width > 0;
  if (steps_.letterbox) {
    require(!crop, "--letterbox keeps the whole picture, so it cannot go with --crop");
    require(fixed || resize,
            "--letterbox needs a size, which the model's input '{}' leaves open; give --resize or "
            "--shape",
            input.name);
    if (!resize) resize = size_;
    if (resize->width == 0) resize->width = resize->height;
  } else if (steps_.imagenet) {
    if (!crop) {
      crop = {size_.height > 0 ? size_.height : 224, size_.width > 0 ? size_.width : 224};
    }
    // The crop keeps seven eighths: 224 of 256.
    if (!resize)
      resize = {crop->height * 8 / 7, crop->width == crop->height ? 0 : crop->width * 8 / 7};
  }
  if (fixed && !crop && !resize) resize = size_;
  if (fixed && !crop && resize != size_ && !steps_.letterbox) crop = size_;
  if (size_varies()) return;

  const ImageSize result = crop ? *crop : *resize;
  require((size_.height < 0 || size_.height == result.height) &&
              (size_.width < 0 || size_.width == result.width),
          "--{} gives images of {}x{}, but the model's input '{}' is {}", crop ? "crop" : "resize",
          result.height, result.width, input.name, type_text(input));
  if (resize && crop) {
    require(resize->width == 0 ? resize->height >= std::min(crop->height, crop->width)
                               : resize->height >= crop->height && resize->width >= crop->width,
            "--resize makes images smaller than the {}x{} that is cut out of them for the model's "
            "input '{}'; give a larger size",
            crop->height, crop->width, input.name);
  }
}

void ImagePreprocessor::resolve_scaling(const ValueInfo& input) {
  auto& mean = steps_.mean;
  auto& deviation = steps_.deviation;
  if (is_float(input.dtype) && !steps_.has_scaling()) ask_for_scaling(input, channels_);
  if (steps_.imagenet && is_float(input.dtype)) {
    const auto ordered = [&](double red, double green, double blue) {
      return steps_.bgr ? std::vector{blue, green, red} : std::vector{red, green, blue};
    };
    if (mean.empty()) mean = ordered(0.485, 0.456, 0.406);
    if (deviation.empty()) deviation = ordered(0.229, 0.224, 0.225);
  }
  require(std::max(std::ssize(mean), std::ssize(deviation)) <= channels_,
          "the model's input '{}' is gray, so give --mean and --std one number each", input.name);
  const auto suits_bytes = [](const auto& all) {
    return !all.empty() && std::ranges::max(all) > 2;
  };
  require(
      steps_.scale || !is_float(input.dtype) || !(suits_bytes(mean) || suits_bytes(deviation)),
      "--mean and --std apply to pixels from 0 to 1, but these suit 0 to 255; add --scale 1, or "
      "--scale 1/255 if that is meant");
  const double scale = steps_.scale.value_or(is_float(input.dtype) ? to_unit_range : 1);
  steps_.scale = scale;

  // In float32 and in this order, the results are torchvision's to the bit.
  std::vector<float> table;
  for (Index channel = 0; channel < channels_; ++channel) {
    for (int pixel = 0; pixel < 256; ++pixel) {
      const auto x = static_cast<float>(pixel);
      const float scaled = scale == to_unit_range ? x / 255 : x * static_cast<float>(scale);
      table.push_back((scaled - static_cast<float>(of_channel(mean, channel, 0))) /
                      static_cast<float>(of_channel(deviation, channel, 1)));
    }
  }
  const auto typed = converted_safely(Tensor::of<float>({channels_, 256}, table), input.dtype);
  const auto [low, high] = std::ranges::minmax(table);
  require(typed && std::isfinite(low) && std::isfinite(high),
          "pixels would become numbers from {} to {}, which the model's {} input '{}' cannot hold; "
          "change --scale, --mean or --std{}",
          low, high, input.dtype, input.name,
          input.dtype == DType::i8 ? " (--mean 128 is usual)" : "");
  table_ = *typed;
}

CropWindow ImagePreprocessor::place(ImageSize size) const {
  const auto& resize = steps_.resize;
  if (steps_.letterbox) return centred(fitted_into(size, *resize), *resize, false);
  if (resize)
    size = resize->width == 0 ? with_shorter_side(size, resize->height, steps_.longest) : *resize;
  if (size_varies()) {
    // One side may be fixed, as the height of a line of text is. The other follows it.
    if (size_.height > 0) size = {size_.height, divide_up(size.width * size_.height, size.height)};
    if (size_.width > 0) size = {divide_up(size.height * size_.width, size.width), size_.width};
  }
  return centred(size, steps_.crop.value_or(size), steps_.crop_rounds_down);
}

Tensor ImagePreprocessor::operator()(const Image& source) const {
  const CropWindow window = place(source.size());
  const ImageSize kept = window.kept;
  const Image image = resize_and_crop(channels_ == 1 ? to_gray(source) : source, window,
                                      steps_.resample, steps_.letterbox ? letterbox_gray : 0);

  const Index pixels = kept.height * kept.width;
  Shape shape;
  for (const char axis : layout_) {
    const Index sizes[] = {1, channels_, kept.height, kept.width, pixels};
    shape.push_back(sizes[std::string_view("NCHWF").find(axis)]);
  }
  Tensor tensor(table_.dtype(), std::move(shape));
  const bool planar = !layout_.ends_with('C');
  const Index in_step = image.channels();
  const Index out_step = planar ? 1 : channels_;
  visit_width(tensor.dtype(), [&]<class T>(T) {
    for (Index c = 0; c < channels_; ++c) {
      const std::uint8_t* in = image.row(0) + (in_step == 1 ? 0 : steps_.bgr ? 2 - c : c);
      const T* table = reinterpret_cast<const T*>(table_.bytes()) + c * 256;
      T* out = reinterpret_cast<T*>(tensor.bytes()) + (planar ? c * pixels : c);
      for (Index i = 0; i < pixels; ++i) out[i * out_step] = table[in[i * in_step]];
    }
  });
  return tensor;
}

std::string ImagePreprocessor::description() const {
  std::vector<std::string> parts = {channels_ == 1 ? "gray" : steps_.bgr ? "BGR" : "RGB"};
  if (const auto& resize = steps_.resize) {
    parts.push_back(resize->width == 0
                        ? format("resize the shorter side to {}", resize->height)
                        : format("{} to {}x{}", steps_.letterbox ? "letterbox" : "resize",
                                 resize->height, resize->width));
  }
  if (steps_.longest) parts.push_back(format("the longer at most {}", *steps_.longest));
  if (steps_.resample != Resample::bilinear) parts.emplace_back(name_of(steps_.resample));
  if (size_varies() && size_.height > 0)
    parts.push_back(format("resize to height {}", size_.height));
  if (size_varies() && size_.width > 0) parts.push_back(format("resize to width {}", size_.width));
  if (steps_.crop) parts.push_back(format("crop {}x{}", steps_.crop->height, steps_.crop->width));
  parts.push_back("scale " + scale_text(*steps_.scale));
  if (!steps_.mean.empty()) parts.push_back("mean " + numbers_text(steps_.mean));
  if (!steps_.deviation.empty()) parts.push_back("std " + numbers_text(steps_.deviation));
  parts.push_back(format("{} {}", table_.dtype(), layout_ == "NF" ? "flattened" : layout_));
  return join(parts);
}

}  // namespace skerry
