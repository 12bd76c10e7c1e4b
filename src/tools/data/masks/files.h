#pragma once

#include "tools/data/arrays/array.h"
#include "tools/data/files/listing.h"
#include "tools/data/masks/alignment.h"

namespace skerry {

/// The masks of a truth: image files, or the images in an IDX file. Integer arrays count too if
/// they have the size of input images that get resized or cropped, because they must then be
/// treated alike.
class MaskFiles {
 public:
  /// Empty if `path` holds anything else.
  MaskFiles(const DataPath& path, const Dataset& data);

  Index size() const { return stack_ ? stack_->shape()[0] : std::ssize(sources_); }
  bool empty() const { return size() == 0; }
  const std::string& file(Index sample) const { return sources_[stack_ ? 0 : sample].path; }
  std::string name(Index sample) const;

  Mask read(Index sample) const;

  /// Reads a mask as an ordinary image, with its colours.
  Image read_picture(Index sample) const;

  /// Whether the first has a colour that is no gray and no entry of a palette.
  bool starts_in_colour() const;

 private:
  std::vector<SampleSource> sources_;
  bool are_arrays_ = false;
  std::optional<Array> stack_;  ///< Set if one file holds all masks
};

}  // namespace skerry
