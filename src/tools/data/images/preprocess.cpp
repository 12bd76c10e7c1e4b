#include "tools/data/images/preprocess.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace skerry {
namespace {

/// Each flag is one entry of a model's metadata: this, then the flag's name.
constexpr std::string_view key_prefix = "skerry.image.";

constexpr std::array<std::string_view, 4> resample_names = {"nearest", "lanczos", "bilinear",
                                                            "bicubic"};

bool parse_switch(std::string_view name, std::string_view text) {
  require(text == "true" || text == "false", "{} is true or false; got '{}'", name, text);
  return text == "true";
}

/// A preset fills only what is open, so that other flags win wherever they stand.
void set_preset(Preprocess& steps, std::string_view text) {
  const std::string name = lowercase(text);
  steps.standalone = true;
  steps.imagenet = name == "imagenet";
  if (steps.imagenet || name == "none") return;
  require(name == "unit" || name == "signed" || name == "raw",
          "--preprocess takes imagenet, unit, signed, raw or none; got '{}'", text);
  if (!steps.scale) steps.scale = name == "raw" ? 1 : to_unit_range;
  if (name == "signed" && steps.mean.empty()) steps.mean = {0.5};
  if (name == "signed" && steps.deviation.empty()) steps.deviation = {0.5};
}

ImageSize parse_size(std::string_view name, std::string_view text) {
  const Shape sizes = parse_sizes(text).value_or(Shape());
  require((sizes.size() == 1 || sizes.size() == 2) && std::ranges::min(sizes) > 0 &&
              std::ranges::max(sizes) <= max_image_side,
          "--{} takes one size or HEIGHTxWIDTH, from 1 to {}, such as 224 or 480x640; got '{}'",
          name, max_image_side, text);
  return {sizes[0], sizes.size() == 2 || name == "crop" ? sizes.back() : 0};
}

std::optional<double> parse_fraction(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_number(text);
  const auto above = parse_number(text.substr(0, slash));
  const auto below = parse_number(text.substr(slash + 1));
  if (!above || !below || *below == 0) return {};
  return *above / *below;
}

std::vector<double> parse_channels(std::string_view name, std::string_view text) {
  const auto parts = split(text, ", []()");
  std::vector<double> values;
  for (const std::string_view part : parts) {
    if (const auto value = parse_fraction(part)) values.push_back(*value);
  }
  require(values.size() == parts.size() && (values.size() == 1 || values.size() == 3),
          "--{} takes one number or three, such as 0.5 or 0.485,0.456,0.406; got '{}'", name, text);
  return values;
}

std::string size_text(ImageSize size) {
  return size.width == 0 ? format("{}", size.height) : format("{}x{}", size.height, size.width);
}

}  // namespace

void Preprocess::set(std::string_view name, std::string_view text) {
  if (name == "preprocess") {
    set_preset(*this, text);
  } else if (name == "resize" || name == "crop") {
    (name == "resize" ? resize : crop) = parse_size(name, text);
  } else if (name == "scale") {
    scale = parse_fraction(text);
    require(scale && *scale != 0,
            "--scale takes the factor for pixels of 0 to 255, such as 1/255 or 1; got '{}'", text);
  } else if (name == "mean") {
    mean = parse_channels(name, text);
  } else if (name == "std") {
    deviation = parse_channels(name, text);
    require(std::ranges::count(deviation, 0.0) == 0, "--std cannot be 0: pixels are divided by it");
  } else if (name == "bgr") {
    bgr = parse_switch("--bgr", text);
  } else if (name == "letterbox") {
    letterbox = parse_switch("--letterbox", text);
  } else if (name == "resample") {
    const auto* found = std::ranges::find(resample_names, text);
    require(found != resample_names.end(),
            "the filter is nearest, lanczos, bilinear or bicubic; got '{}'", text);
    resample = static_cast<Resample>(found - resample_names.begin());
  } else if (name == "crop_rounds_down") {
    crop_rounds_down = parse_switch(name, text);
  } else if (name == "longest") {
    longest = parse_whole(text).value_or(0);
    require(*longest > 0 && *longest <= max_image_side, "a side is from 1 to {}; got '{}'",
            max_image_side, text);
  } else {
    fail("there is no preprocessing option '{}'", name);
  }
}

void Preprocess::override_with(const Preprocess& other) {
  imagenet |= other.imagenet;
  bgr |= other.bgr;
  // A letterbox and a crop exclude each other, so the later one replaces the earlier.
  if (other.letterbox && crop) resize = crop = std::nullopt;
  letterbox = other.letterbox || (letterbox && !other.crop);
  crop_rounds_down |= other.crop_rounds_down;
  if (other.resample != Resample::bilinear) resample = other.resample;
  if (other.resize || other.longest) longest = other.longest;
  if (other.resize) resize = other.resize;
  if (other.crop) crop = other.crop;
  if (other.scale) scale = other.scale;
  if (!other.mean.empty()) mean = other.mean;
  if (!other.deviation.empty()) deviation = other.deviation;
}

std::string_view name_of(Resample resample) {
  return resample_names.at(static_cast<std::size_t>(resample));
}

std::string numbers_text(const std::vector<double>& values) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const double value : values) parts.push_back(format("{}", value));
  return join(parts, ",");
}

std::string scale_text(double scale) {
  return scale == to_unit_range ? "1/255" : format("{}", scale);
}

bool mentions_pixels(const Metadata& metadata) {
  return std::ranges::any_of(metadata,
                             [](const auto& entry) { return entry.first.starts_with(key_prefix); });
}

Preprocess with_metadata(const Preprocess& given, const Metadata& metadata) {
  if (given.standalone) return given;
  Preprocess result;
  for (const auto& [key, value] : metadata) {
    if (!key.starts_with(key_prefix)) continue;
    try {
      result.set(std::string_view(key).substr(key_prefix.size()), value);
    } catch (const Error& error) {
      fail("the model's metadata '{}' is not valid: {}\nGive --preprocess to disregard it", key,
           error.what());
    }
  }
  result.standalone = false;
  result.override_with(given);
  return result;
}

void write_metadata(const Preprocess& preprocess, Metadata& metadata) {
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(key_prefix); });
  const auto put = [&](const char* name, std::string text) {
    metadata[std::string(key_prefix) + name] = std::move(text);
  };
  if (preprocess.imagenet) put("preprocess", "imagenet");
  if (preprocess.resize) put("resize", size_text(*preprocess.resize));
  if (preprocess.crop) put("crop", size_text(*preprocess.crop));
  if (preprocess.scale) put("scale", scale_text(*preprocess.scale));
  if (!preprocess.mean.empty()) put("mean", numbers_text(preprocess.mean));
  if (!preprocess.deviation.empty()) put("std", numbers_text(preprocess.deviation));
  if (preprocess.bgr) put("bgr", "true");
  if (preprocess.letterbox) put("letterbox", "true");
  if (preprocess.resample != Resample::bilinear)
    put("resample", std::string(name_of(preprocess.resample)));
  if (preprocess.crop_rounds_down) put("crop_rounds_down", "true");
  if (preprocess.longest) put("longest", std::to_string(*preprocess.longest));
  if (!mentions_pixels(metadata) && preprocess.standalone) put("preprocess", "none");
}

}  // namespace skerry
