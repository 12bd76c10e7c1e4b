#include "tools/data/masks/masks.h"

#include "core/base/convert.h"
#include "tools/data/files/data_file.h"
#include "tools/data/truth/truth.h"

namespace skerry {
namespace {

FileArray open_mask_array(const SampleSource& source) {
  if (source.array.has_value()) return {Array(source.array)};
  const Blob file = Blob::map(source.path);
  return open_truth_array(file, kind_of(source.path, file.bytes()), source.key);
}

/// The size of the first picture, if it is resized or cropped.
std::optional<ImageSize> size_to_follow(const Dataset& data) {
  const std::optional<PictureGeometry> picture = data.geometry(0);
  if (!picture || (picture->window.resized == picture->size && picture->window.keeps_all()))
    return {};
  return picture->size;
}

/// Map number `index` of `array`, as a picture of 8 or 16 bits.
Image as_image(const Array& array, Index index) {
  const Shape& all = array.shape();
  const Shape shape = {all[all.size() - 2], all.back(), 1};
  const Tensor numbers = array.read(index * element_count(shape), shape);
  if (numbers.dtype() == DType::u8) return {numbers};
  Image image = Image::make(shape[0], shape[1], 2);
  std::uint8_t* out = image.row(0);
  for (const Index number : to_ints(numbers)) {
    require(number >= 0 && number <= 0xffff, "it holds {}, which is no class of a mask", number);
    *out++ = number >> 8;
    *out++ = number & 0xff;
  }
  return image;
}

}  // namespace

MaskFiles::MaskFiles(const DataPath& path, const Dataset& data) {
  std::error_code missing;
  // A pipe can be read only once, and the caller may need to read it as another kind of truth.
  if (!path.is_array() &&
      (!names_source(path.text) || std::filesystem::is_other(path.text, missing)))
    return;
  std::vector<std::string> notes;
  std::vector<SampleSource> sources = list_sources(path, notes);
  const SampleSource& first = sources.at(0);
  const FileKind kind =
      path.is_array() ? FileKind::npy : kind_of(first.path, Blob::map(first.path).bytes());
  if (kind != FileKind::image && kind_by_name(first.path) != FileKind::image) {
    const std::optional<ImageSize> picture = size_to_follow(data);
    const bool may_be_idx = kind == FileKind::idx || kind == FileKind::gzip;
    if (kind == FileKind::unknown || kind == FileKind::raw || !(picture || may_be_idx)) return;
    auto [array, from_idx] = in_file(first.name(), [&] { return open_mask_array(first); });
    const Shape& shape = array.shape();
    if (!is_integer(array.dtype()) || shape.size() != (sources.size() == 1 ? 3U : 2U) ||
        element_count(shape) == 0 ||
        !((from_idx && array.dtype() == DType::u8) ||
          picture == ImageSize{shape[shape.size() - 2], shape.back()}))
      return;
    are_arrays_ = true;
    if (sources.size() == 1) stack_ = std::move(array);
  }
  sources_ = std::move(sources);
}

std::string MaskFiles::name(Index sample) const {
  return stack_ ? format("{}[{}]", sources_[0].name(), sample) : sources_[sample].name();
}

Mask MaskFiles::read(Index sample) const {
  if (stack_) return {as_image(*stack_, sample)};
  if (are_arrays_) {
    const Array array = open_mask_array(sources_[sample]).array;
    require(is_integer(array.dtype()) && array.shape().size() == 2,
            "it holds {} {}, but the other masks are matrices of integers", array.dtype(),
            array.shape());
    return {as_image(array, 0)};
  }
  const Blob file = Blob::map(sources_[sample].path);
  reject_placeholder(file.bytes());
  return decode_mask(file.bytes());
}

Image MaskFiles::read_picture(Index sample) const {
  if (!are_arrays_) return decode_image(Blob::map(sources_[sample].path).bytes());
  Image image = read(sample).image;
  require(image.channels() == 1,
          "it holds integers that are no classes; save them as float32, at the size of the model's "
          "output");
  return image;
}

bool MaskFiles::starts_in_colour() const {
  const Mask mask = in_file(name(0), [&] { return read(0); });
  for (Index y = 0; y < mask.image.height(); ++y) {
    for (Index x = 0; x < mask.image.width(); ++x) {
      if (mask.at(y, x) >= Mask::colour) return true;
    }
  }
  return false;
}

}  // namespace skerry
