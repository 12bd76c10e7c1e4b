#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/data/images/preprocessor.h"
#include "tools/data/text/decode.h"
#include "tools/data/text/json.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// The defaults of the `transformers` library's image processors, for fields that a config leaves
/// out. Each key lists the model families that its defaults apply to. Older configs give `size` as
/// one number, which is the shorter side unless `default_to_square` is set. Two fields are ours,
/// and describe what that library does in code: `pads_batches` means that it pads only to a batch's
/// largest image, and `warps_from` is the size from which it no longer crops.
constexpr const char* family_defaults = R"({
  "Beit ConvNext DeiT DPT EfficientNet MobileNetV1 MobileNetV2 Siglip ViT":
    {"do_normalize": true, "image_mean": 0.5, "image_std": 0.5},
  "ConditionalDetr DeformableDetr Detr Levit PoolFormer Pvt Segformer Yolos":
    {"do_normalize": true, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]},
  "Bit Blip ChineseCLIP CLIP":
    {"do_normalize": true, "image_mean": [0.48145466, 0.4578275, 0.40821073],
     "image_std": [0.26862954, 0.26130258, 0.27577711]},
  "Beit Bit Blip ChineseCLIP CLIP ConvNext DeiT DPT EfficientNet Levit MobileViT PoolFormer Pvt Siglip":
    {"resample": 3},
  "Bit ChineseCLIP CLIP DeiT Levit MobileNetV1 MobileNetV2 MobileViT PoolFormer":
    {"do_center_crop": true},
  "Bit ChineseCLIP CLIP ConvNext Levit MobileNetV1 MobileNetV2 MobileViT PoolFormer":
    {"default_to_square": false},
  "ConditionalDetr DeformableDetr Detr Yolos":
    {"default_to_square": false, "max_size": 1333, "pads_batches": true},
  "ConvNext Levit": {"crop_pct": 0.875},
  "ConvNext": {"warps_from": 384},
  "EfficientNet": {"include_top": true},
  "MobileViT": {"do_normalize": false, "do_flip_channel_order": true},
  "PoolFormer": {"crop_pct": 0.9},
  "RTDetr": {"do_normalize": false},
  "Yolos": {"size_divisor": 16}
})";

/// The steps that are read below, or that leave the pixels alone.
constexpr std::string_view known_steps[] = {"do_resize",
                                            "do_center_crop",
                                            "do_rescale",
                                            "do_normalize",
                                            "do_reduce_labels",
                                            "do_convert_rgb",
                                            "do_convert_annotations",
                                            "do_flip_channel_order"};

/// Such as "ViT", for "ViTImageProcessorFast". Empty if the config names no processor.
std::string family_of(const Json& config) {
  const std::string type =
      config.value("image_processor_type", config.value("feature_extractor_type", ""));
  return type.substr(0, std::min(type.find("ImageProcessor"), type.find("FeatureExtractor")));
}

Json with_defaults(const Json& config) {
  const std::string family = family_of(config);
  const Json all = Json::parse(family_defaults);
  Json result = Json::object();
  for (const auto& entry : all.items()) {
    if (std::ranges::count(split(entry.key(), " "), family) > 0) result.update(entry.value());
  }
  result.update(config);
  return result;
}

std::vector<double> channel_values(const Json& config, const char* key) {
  require(config.contains(key), "it normalizes, but lacks '{}'", key);
  const Json& value = config.at(key);
  auto values =
      value.is_array() ? value.get<std::vector<double>>() : std::vector{value.get<double>()};
  require(values.size() == 1 || values.size() == 3, "'{}' should have one number or three", key);
  if (std::ranges::count(values, values[0]) == 3) values.resize(1);
  return values;
}

void read_scaling(const Json& config, Preprocess& steps) {
  const bool rescales = config.value("do_rescale", true);
  steps.scale = rescales ? config.value("rescale_factor", to_unit_range) : 1;
  if (config.value("do_normalize", config.contains("image_mean"))) {
    steps.mean = channel_values(config, "image_mean");
    steps.deviation = channel_values(config, "image_std");
  }
  // EfficientNet may subtract 1 after rescaling, and divide by the deviation a second time.
  if (rescales && config.value("rescale_offset", false)) {
    if (steps.mean.empty()) steps.mean = {0};
    for (double& mean : steps.mean) mean += 1;
  }
  if (config.value("include_top", false)) {
    const bool twice = !steps.deviation.empty();
    steps.deviation = channel_values(config, "image_std");
    for (double& deviation : steps.deviation) deviation *= twice ? deviation : 1;
  }
  require(*steps.scale != 0 && std::ranges::count(steps.deviation, 0.0) == 0,
          "'rescale_factor' and 'image_std' cannot be 0");
  steps.bgr = config.value("do_flip_channel_order", false);
  if (steps.bgr) {
    std::ranges::reverse(steps.mean);
    std::ranges::reverse(steps.deviation);
  }
}

Index side_of(double value) {
  require(value >= 1 && value <= max_image_side, "it has a size of {}, but sizes go from 1 to {}",
          value, max_image_side);
  return static_cast<Index>(value);
}

/// With width 0 if it gives the shorter side.
ImageSize size_of(const Json& size, bool square) {
  if (size.is_number()) return {side_of(size), square ? side_of(size) : 0};
  if (size.is_array()) return {side_of(size.at(0)), side_of(size.at(1))};
  if (size.contains("height")) return {side_of(size.at("height")), side_of(size.at("width"))};
  require(size.contains("shortest_edge"), "Skerry has no such size as {}", printable(size.dump()));
  return {side_of(size.at("shortest_edge")), 0};
}

void read_sizes(const Json& config, Preprocess& steps) {
  auto& resize = steps.resize;
  auto& crop = steps.crop;
  if (config.value("do_center_crop", false) && config.contains("crop_size"))
    crop = size_of(config.at("crop_size"), true);
  require(!crop || crop->width > 0, "Skerry has no crop to a shorter side");
  if (config.value("do_resize", true) && config.contains("size")) {
    const Json& size = config.at("size");
    resize = size_of(size, config.value("default_to_square", !config.contains("crop_pct")));
    if (size.contains("longest_edge")) steps.longest = side_of(size.at("longest_edge"));
    if (size.is_number() && config.contains("max_size"))
      steps.longest = side_of(config.at("max_size"));
  }
  if (resize && resize->height >= config.value("warps_from", max_image_side + 1)) {
    resize->width = resize->height;
  } else if (resize && config.contains("crop_pct")) {
    if (!crop) crop = {resize->height, resize->width > 0 ? resize->width : resize->height};
    const auto grown = [&](Index side) {
      return side_of(static_cast<double>(side) / config.at("crop_pct").get<double>());
    };
    const bool square = resize->width == 0 || resize->width == resize->height;
    resize = {grown(resize->height), square ? 0 : grown(resize->width)};
  }
  steps.crop_rounds_down = crop.has_value();
  const Index resample = config.value("resample", Index{2});
  require(resample >= 0 && resample <= 3, "Skerry has no filter for 'resample': {}", resample);
  steps.resample = static_cast<Resample>(resample);
}

/// A model may be exported at another size than its processor's. A crop then keeps its share of
/// the picture.
void fit_sizes(Preprocess& steps, ImageSize fixed) {
  auto& resize = steps.resize;
  steps.longest.reset();
  if (!steps.crop) {
    resize.reset();
  } else if (const ImageSize crop = *steps.crop; crop != fixed) {
    if (resize) {
      const Index height = resize->height * fixed.height / crop.height;
      const Index width =
          (resize->width > 0 ? resize->width : resize->height) * fixed.width / crop.width;
      resize = resize->width > 0 ? ImageSize{height, width} : ImageSize{std::max(height, width), 0};
    }
    steps.crop = fixed;
  }
}

void refuse_other_steps(const Json& config, bool has_fixed_size) {
  const bool pads_batches = config.value("pads_batches", false) && !config.contains("pad_size");
  for (const auto& entry : config.items()) {
    const std::string& key = entry.key();
    const bool is_step = key.starts_with("do_") && entry.value() == true &&
                         std::ranges::count(known_steps, key) == 0 &&
                         !(key == "do_pad" && pads_batches);
    // These only choose a size, which a model of a fixed size has chosen already.
    const bool sets_size =
        (key == "keep_aspect_ratio" && entry.value() == true) ||
        ((key == "size_divisor" || key == "ensure_multiple_of") && entry.value() > 1);
    require(!is_step && (!sets_size || has_fixed_size), "Skerry has no step for its '{}'{}",
            printable(key), sets_size ? " unless --shape fixes the size" : "");
  }
}

std::string scaling_flags(const Preprocess& steps) {
  std::string flags = "--scale " + scale_text(*steps.scale);
  if (!steps.mean.empty()) flags += " --mean " + numbers_text(steps.mean);
  if (!steps.deviation.empty()) flags += " --std " + numbers_text(steps.deviation);
  return steps.bgr ? flags + " --bgr" : flags;
}

}  // namespace

fs::path find_processor_config(const fs::path& model) {
  constexpr const char* name = "preprocessor_config.json";
  std::error_code missing;
  if (!fs::is_regular_file(model, missing)) return {};
  const fs::path folder = model.parent_path();
  if (is_there(folder / name)) return folder / name;
  const fs::path above = folder.empty() ? fs::path("..") / name : folder.parent_path() / name;
  const bool is_export = fs::absolute(model, missing).parent_path().filename() == "onnx";
  return is_export && is_there(above) ? above : fs::path();
}

std::optional<Preprocess> read_processor_config(const fs::path& config, const ValueInfo& input) {
  const Blob file = Blob::map(config);
  Preprocess steps;
  std::string flags;
  std::string cause;
  try {
    Json fields = parse_json(decode_text(file.bytes()));
    require(fields.is_object(), "it should hold a JSON object");
    for (auto entry = fields.begin(); entry != fields.end();)
      entry = entry->is_null() ? fields.erase(entry) : std::next(entry);
    fields = with_defaults(fields);
    const auto has = [&](const char* key) { return fields.contains(key); };
    if (has("sampling_rate") ||
        std::ranges::none_of(
            std::array{"do_rescale", "rescale_factor", "do_normalize", "image_mean"}, has))
      return {};
    read_scaling(fields, steps);
    flags = scaling_flags(steps);
    const ImageSize declared = declared_image_size(input);
    const bool is_fixed = declared.height > 0 && declared.width > 0;
    refuse_other_steps(fields, is_fixed);
    read_sizes(fields, steps);
    if (is_fixed) fit_sizes(steps, declared);
    return steps;
  } catch (const Error& error) {
    cause = error.what();
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    cause =
        format("a field is not as Hugging Face writes it ({})", text.substr(text.find(' ') + 1));
  }
  fail("cannot follow '{}': {}\n{}", config.string(), cause,
       flags.empty() ? "Mend it, or give the scaling with --preprocess, --scale, --mean or --std"
                     : "Prepare the pictures as arrays, or take only its scaling with " + flags);
}

}  // namespace skerry
