#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "core/base/batch_source.h"
#include "tools/data/images/preprocess.h"

namespace skerry {

struct DataOptions {
  /// What the user asked for. The model's metadata supplies the rest.
  Preprocess preprocess;
  /// `--shape`, by input name. The empty name stands for a model's only input.
  std::map<std::string, Shape> shapes;
  /// An array that fits its input as it is makes one batch, since an open first axis may be time
  /// as well as samples, unless the axis has a name such as "batch". Set this where the first axis
  /// is known to count samples: with a truth.
  bool first_axis_is_samples = false;
  ScalingFallback fallback;
};

/// The geometry of a sample that is a picture, for a mask to follow.
struct PictureGeometry {
  ImageSize size;       ///< Upright, before it is resized
  int orientation = 0;  ///< The EXIF tag that was undone to make it so
  Placement placement;
};

/// Files, as samples for one model.
class Dataset : public BatchSource {
 public:
  /// Such as "photos/cat.jpg", or "digits.npy[7]" for one of several in a file.
  virtual std::string name(Index sample) const = 0;

  /// The file that holds the sample, or its first input.
  virtual std::filesystem::path file(Index sample) const = 0;

  /// The same, with the array of it that the user chose, if any.
  virtual std::string origin(Index sample) const { return file(sample).string(); }

  /// In a folder of class folders, the name of the sample's. Else empty.
  virtual std::string class_folder(Index sample) const = 0;

  /// What the user should be told, a line each: the preprocessing, conversions, skipped files.
  virtual const std::vector<std::string>& notes() const = 0;

  /// What is done to pixels, or null if no input is fed any.
  virtual const Preprocess* preprocess() const = 0;

  /// That of the sample's first picture, if it has one.
  virtual std::optional<PictureGeometry> geometry(Index /*sample*/) const { return {}; }
};

/// Opens `arguments` as samples for the inputs of `model`. Samples are
/// read when they are asked for, so a damaged one may throw only then.
std::unique_ptr<Dataset> open_dataset(const DataPaths& arguments, const ModelInfo& model,
                                      const DataOptions& options = {});

/// `inputs` with the sizes of `shapes`. Throws if a name is unknown or a fixed size is
/// contradicted.
std::vector<ValueInfo> with_shapes(std::vector<ValueInfo> inputs,
                                   const std::map<std::string, Shape>& shapes);

}  // namespace skerry
