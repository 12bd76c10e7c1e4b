#pragma once

#include "tools/data/arrays/array.h"
#include "tools/data/images/image.h"
#include "tools/data/images/preprocess.h"

namespace skerry {

inline bool is_channel_count(Index size) { return size == 1 || size == 3; }

/// Whether its type and shape are those of an image.
bool takes_images(const ValueInfo& input);

/// Whether it takes images of three channels.
bool takes_colour(const ValueInfo& input);

/// Whether `array` looks like uint8 images for a float input, so that their scaling matters.
/// Tokens, rows of a table and planes of only 0 and 1 do not count.
bool looks_like_pictures(const Array& array, const ValueInfo& input);

/// The height and width that `input` declares for an image: negative where they are open.
ImageSize declared_image_size(const ValueInfo& input);

/// Turns images into tensors for one input of a model.
class ImagePreprocessor {
 public:
  /// `source` is the size of the images, if that is known. Throws if `input` takes no images, or
  /// if `preprocess` contradicts it. Throws `UnknownScaling` if it takes floats, and `preprocess`
  /// has no scaling.
  ImagePreprocessor(const ValueInfo& input, Preprocess preprocess,
                    std::optional<ImageSize> source = {});

  /// One sample, with a batch axis of 1 if the input has such an axis.
  Tensor operator()(const Image& image) const;

  /// Where the pixels of an image of that size go.
  CropWindow place(ImageSize size) const;

  bool has_batch_axis() const { return layout_.starts_with('N'); }
  bool size_varies() const { return !steps_.crop && (!steps_.resize || steps_.resize->width == 0); }

  /// The steps that are applied, with all presets and defaults resolved.
  const Preprocess& steps() const { return steps_; }

  /// Those steps, as one line for the user.
  std::string description() const;

 private:
  void resolve_sizes(const ValueInfo& input);
  void resolve_scaling(const ValueInfo& input);

  Preprocess steps_;
  std::string layout_;  ///< Such as "NCHW"; "NF" is gray and flat
  Index channels_ = 3;
  ImageSize size_;  ///< As declared: negative if open
  Tensor table_;    ///< [channels, 256]: what each pixel becomes
};

/// Hugging Face's `preprocessor_config.json` for the model file at `model`: beside it, or above a
/// folder named `onnx`, which is where the Hub keeps exports. Empty if there is none.
std::filesystem::path find_processor_config(const std::filesystem::path& model);

/// What the image processor of that config does, with its sizes fitted to those that `input` fixes.
/// Absent if the config is not about images. Throws if it asks for a step that `Preprocess` lacks.
std::optional<Preprocess> read_processor_config(const std::filesystem::path& config,
                                                const ValueInfo& input);

}  // namespace skerry
