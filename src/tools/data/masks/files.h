#pragma once

#include "tools/data/arrays/array.h"
#include "tools/data/files/listing.h"
#include "tools/data/masks/alignment.h"

namespace skerry {

/// The masks that a truth names: image files, or those of an IDX file. Arrays of integers count too
/// if they have the size of pictures that are resized or cropped, and so have to follow them.
class MaskFiles {
 public:
  /// Empty if `path` holds anything else.
  MaskFiles(const DataPath& path, const Dataset& data);

  Index size() const { return stack_ ? stack_->shape()[0] : std::ssize(sources_); }
  bool empty() const { return size() == 0; }
  const std::string& file(Index sample) const { return sources_[stack_ ? 0 : sample].path; }
  std::string name(Index sample) const;

  Mask read(Index sample) const;

  /// With its colours, as an input's picture is read.
  Image read_picture(Index sample) const;

  /// Whether the first has a colour that is no gray and no entry of a palette.
  bool starts_in_colour() const;

 private:
  std::vector<Source> sources_;
  bool are_arrays_ = false;
  std::optional<Array> stack_;  ///< If one file has them all
};

}  // namespace skerry
