#pragma once

#include "tools/data/arrays/array.h"
#include "tools/data/images/image.h"
#include "tools/data/images/preprocess.h"

namespace skerry {

/// Whether its type and shape are those of an image.
bool takes_images(const ValueInfo& input);

/// Whether it takes images of three channels.
bool takes_colour(const ValueInfo& input);

/// Whether `array` holds bytes that would go to a float input as images do, so that their scaling
/// matters. Tokens, rows of a table and planes of 0 and 1 do not count.
bool looks_like_pictures(const Array& array, const ValueInfo& input);

/// The height and width that `input` declares for an image: negative where they are open.
ImageSize declared_image_size(const ValueInfo& input);

/// Turns images into tensors for one input of a model.
class PixelFeed {
 public:
  /// `source` is the size of the images, if that is known. Throws if `input` takes no images, or
  /// if `preprocess` contradicts it. Throws `UnknownScaling` if it takes floats, and `preprocess`
  /// has no scaling.
  PixelFeed(const ValueInfo& input, Preprocess preprocess, std::optional<ImageSize> source = {});

  /// One sample, with a batch axis of 1 if the input has such an axis.
  Tensor operator()(const Image& image) const;

  /// Where the pixels of an image of that size go.
  Placement place(ImageSize size) const;

  bool has_batch_axis() const { return layout_.starts_with('N'); }
  bool size_varies() const { return !steps_.crop && (!steps_.resize || steps_.resize->width == 0); }

  /// What is done, with no preset or default left to look up.
  const Preprocess& steps() const { return steps_; }

  /// The same, as one line for the user.
  std::string description() const;

 private:
  void find_layout(const ValueInfo& input, std::optional<ImageSize> source);
  void settle_sizes(const ValueInfo& input);
  void settle_values(const ValueInfo& input);

  Preprocess steps_;
  std::string layout_;  ///< Such as "NCHW"; "NF" is gray and flat
  Index channels_ = 3;
  ImageSize size_ = {-1, -1};  ///< As declared: negative if open
  Tensor table_;               ///< [channels, 256]: what each pixel becomes
};

}  // namespace skerry
