#include "tools/data/images/preprocess.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace skerry {
namespace {

/// Each flag is one entry of a model's metadata: this, then the flag's name.
constexpr std::string_view key_prefix = "skerry.image.";

constexpr std::array<std::string_view, 4> resample_names = {"nearest", "lanczos", "bilinear",
                                                            "bicubic"};

/// A preset fills only what is open, so that other flags win wherever they stand.
Field preset(Preprocess& steps) {
  const Strings names = {"imagenet", "unit", "signed", "raw", "none"};
  return field::choice(names, [&steps, names](std::size_t chosen) {
    const std::string& name = names[chosen];
    steps.standalone = true;
    steps.imagenet = name == "imagenet";
    if (steps.imagenet || name == "none") return;
    if (!steps.scale) steps.scale = name == "raw" ? 1 : to_unit_range;
    if (name == "signed" && steps.mean.empty()) steps.mean = {0.5};
    if (name == "signed" && steps.deviation.empty()) steps.deviation = {0.5};
  });
}

/// One size stands for a square if `is_square`, and else for the shorter side.
Field image_size(std::optional<ImageSize>& size, bool is_square) {
  const auto store = [&size, is_square](const OptionValue& value) {
    const Shape sizes = parse_sizes(value.text).value_or(Shape());
    if (sizes.empty() || sizes.size() > 2) return false;
    size = {sizes[0], sizes.size() == 2 || is_square ? sizes.back() : 0};
    return std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= max_image_side;
  };
  return {Field::Kind::sizes,
          format("one size or HEIGHTxWIDTH, from 1 to {}, such as 224 or 480x640", max_image_side),
          store};
}

std::optional<double> parse_fraction(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_number(text);
  const auto above = parse_number(text.substr(0, slash));
  const auto below = parse_number(text.substr(slash + 1));
  if (!above || !below || *below == 0) return {};
  return *above / *below;
}

Field channel_values(std::vector<double>& values, bool are_divisors) {
  const auto store = [&values, are_divisors](const OptionValue& value) {
    values.clear();
    for (const std::string_view part : split(value.text, ", []()")) {
      const std::optional<double> number = parse_fraction(part);
      if (!number || (are_divisors && *number == 0)) return false;
      values.push_back(*number);
    }
    return values.size() == 1 || values.size() == 3;
  };
  return {Field::Kind::numbers,
          format("one number or three, such as 0.5 or 0.485,0.456,0.406{}",
                 are_divisors ? ", which cannot be 0" : ""),
          store};
}

std::string size_text(ImageSize size) {
  return size.width == 0 ? format("{}", size.height) : format("{}x{}", size.height, size.width);
}

}  // namespace

void add_pixel_options(Schema& schema, Preprocess& preprocess) {
  schema.begin_group("Pixels (fitted to the model, and scaled as it or these flags say)");
  schema.add("--preprocess NAME", preset(preprocess),
             "imagenet, unit (0..1), signed (-1..1), raw (0..255), or none to disregard the "
             "model's metadata");
  schema.add("--resize SIZE", image_size(preprocess.resize, false),
             "The shorter side, such as 256, or HEIGHTxWIDTH");
  schema.add("--crop SIZE", image_size(preprocess.crop, true),
             "From the centre, such as 224, or HEIGHTxWIDTH");
  schema.add("--scale FACTOR",
             field::parsed(preprocess.scale, Field::Kind::number,
                           "the factor for pixels of 0 to 255, such as 1/255 or 1", parse_fraction,
                           [](double x) { return x != 0; }),
             "Multiplies pixels of 0..255, such as 1 or 1/255");
  schema.add("--mean R,G,B", channel_values(preprocess.mean, false),
             "Subtracted after scaling; one value or one a channel");
  schema.add("--std R,G,B", channel_values(preprocess.deviation, true),
             "Divides after that; one value or one a channel");
  schema.add("--bgr", field::boolean(preprocess.bgr), "Feed blue first");
  schema.add("--letterbox", field::boolean(preprocess.letterbox),
             "Keep the proportions, and pad with gray");

  const OptionTraits metadata_only = {.scope = Scope::internal};
  const auto set_filter = [&](std::size_t i) { preprocess.resample = static_cast<Resample>(i); };
  schema.add("--resample NAME",
             field::choice({resample_names.begin(), resample_names.end()}, set_filter),
             "The filter for resizing", metadata_only);
  schema.add("--crop_rounds_down", field::boolean(preprocess.crop_rounds_down),
             "Round half of an odd margin down", metadata_only);
  schema.add("--longest N", field::integer(preprocess.longest, 1, max_image_side),
             "A cap on the longer side", metadata_only);
  schema.begin_group("");
}

void Preprocess::set(std::string_view name, std::string_view text) {
  Schema schema;
  add_pixel_options(schema, *this);
  schema.set(name, std::string(text));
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
  return format("{}", fmt::join(values, ","));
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
  const auto put = [&](const char* name, std::string_view text) {
    metadata[std::string(key_prefix) + name] = text;
  };
  if (preprocess.imagenet) put("preprocess", "imagenet");
  if (preprocess.resize) put("resize", size_text(*preprocess.resize));
  if (preprocess.crop) put("crop", size_text(*preprocess.crop));
  if (preprocess.scale) put("scale", scale_text(*preprocess.scale));
  if (!preprocess.mean.empty()) put("mean", numbers_text(preprocess.mean));
  if (!preprocess.deviation.empty()) put("std", numbers_text(preprocess.deviation));
  if (preprocess.bgr) put("bgr", "true");
  if (preprocess.letterbox) put("letterbox", "true");
  if (preprocess.resample != Resample::bilinear) put("resample", name_of(preprocess.resample));
  if (preprocess.crop_rounds_down) put("crop_rounds_down", "true");
  if (preprocess.longest) put("longest", std::to_string(*preprocess.longest));
  if (!mentions_pixels(metadata) && preprocess.standalone) put("preprocess", "none");
}

}  // namespace skerry
