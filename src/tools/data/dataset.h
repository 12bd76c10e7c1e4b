#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "core/base/batch_source.h"
#include "tools/data/images/preprocess.h"

namespace skerry {

struct DataOptions {
  /// The user's choices. The model's metadata supplies the rest.
  Preprocess preprocess;
  /// `--shape`, by input name. The empty name stands for a model's only input.
  std::map<std::string, Shape> shapes;
  /// An open first axis may count time steps instead of samples. So an array that fits its input is
  /// run as one batch, unless that axis has a name such as "batch". Set this if the axis is known
  /// to count samples, as it does when there is a truth.
  bool first_axis_is_samples = false;
  ScalingFallback fallback;
};

/// How an image was turned, resized and cropped, so that its mask can be treated alike.
struct PictureGeometry {
  ImageSize size;       ///< Upright, before it is resized
  int orientation = 0;  ///< The EXIF tag that was undone to make it so
  CropWindow window;
};

/// The samples for one model, read from files.
class Dataset : public BatchSource {
 public:
  /// Such as "photos/cat.jpg", or "digits.npy[7]" for one of several in a file.
  virtual std::string name(Index sample) const = 0;

  /// The file that holds the sample, or its first input.
  virtual std::filesystem::path file(Index sample) const = 0;

  /// That file's name, followed by the array that the user chose from it, if any.
  virtual std::string origin(Index sample) const { return file(sample).string(); }

  /// In a folder of class folders, the name of the sample's. Else empty.
  virtual std::string class_folder(Index /*sample*/) const { return {}; }

  /// What the user should be told, a line each: the preprocessing, conversions, skipped files.
  virtual std::vector<std::string> notes() const { return {}; }

  /// The preprocessing of images, or null if no input is fed images.
  virtual const Preprocess* preprocess() const { return nullptr; }

  /// The geometry of the sample's first image, if it has one.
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
