#include "tools/data/column.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/base/dtype.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/images/processor_config.h"
#include "tools/data/raw.h"

namespace skerry {
namespace {

/// Well below the 65,530 mappings that Linux allows a process.
constexpr std::size_t max_kept_files = 4096;

FileArray open_for(const Blob& file, const Source& source, const ValueInfo& input, Unit unit) {
  const FileKind kind = kind_of(source.path, file.bytes());
  if (kind == FileKind::raw) return {open_raw(file, input, unit)};
  return open_array(file, kind, {&input.name, 1}, source.key);
}

Image from_planes(const Tensor& planes) {
  Image image = Image::make(planes.shape()[1], planes.shape()[2], planes.shape()[0]);
  const Index channels = image.channels();
  const Index pixels = image.height() * image.width();
  const auto in = planes.values<std::uint8_t>();
  std::uint8_t* out = image.row(0);
  for (Index i = 0; i < pixels; ++i) {
    for (Index c = 0; c < channels; ++c) *out++ = in[c * pixels + i];
  }
  return image;
}

Index long_axes(const Shape& shape) { return std::ssize(shape) - std::ranges::count(shape, 1); }

void add_once(std::vector<std::string>& notes, std::string note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
}

}  // namespace

Column::Column(ValueInfo input, std::vector<Source> sources, const Preprocess& preprocess,
               const ScalingFallback& fallback, Unit unit, std::vector<std::string>& notes)
    : input_(std::move(input)), raw_unit_(unit) {
  require(!input_.sequence,
          "the model's input '{}' is a sequence, which no file can feed; use Python or C++",
          input_.name);
  parts_.reserve(sources.size());
  for (Source& source : sources) {
    check_interrupt();
    Part& part = parts_.emplace_back(Part{std::move(source)});
    scan(part);
    if (part.content == Content::tensors && (part.from_idx || !preprocess.empty() || feed_ ||
                                             (fallback.bytes != ScalingFallback::Bytes::numbers &&
                                              looks_like_pictures(*array_of(part), input_)))) {
      find_pixels(part);
    }
    if (part.content != Content::tensors && !feed_) {
      open_feed(part, preprocess, fallback, notes);
    } else if (part.content == Content::tensors && part.dtype != input_.dtype) {
      require(part.dtype != DType::string && input_.dtype != DType::string,
              "'{}' holds {} {}, but the model's input '{}' is {}", part.source.name(), part.dtype,
              part.shape, input_.name, type_text(input_));
      add_once(notes,
               format("converting {} to {} for '{}'", part.dtype, input_.dtype, input_.name));
    }
  }
}

void Column::open_feed(const Part& part, Preprocess preprocess, const ScalingFallback& fallback,
                       std::vector<std::string>& notes) {
  std::string origin;
  const bool is_array = part.content != Content::image;
  if (is_float(input_.dtype) && !preprocess.has_scaling()) {
    const bool is_unit = is_array
                             ? part.from_idx || fallback.bytes == ScalingFallback::Bytes::pixels
                             : fallback.unit;
    const bool reads_config = !fallback.config.empty() && !preprocess.standalone;
    if (auto config =
            reads_config ? read_processor_config(fallback.config, input_) : std::nullopt) {
      config->override_with(preprocess);
      preprocess = *std::move(config);
      origin = format(", as '{}' says", fallback.config.string());
    } else if (is_unit) {
      preprocess.scale = to_unit_range;
    }
  }
  std::optional<ImageSize> size;
  if (part.content == Content::pixel_rows)
    size = {part.division.sample[0], part.division.sample[1]};
  try {
    feed_.emplace(input_, std::move(preprocess), size);
  } catch (const UnknownScaling& error) {
    throw UnknownScaling(
        format("'{}' holds pixels, but {}", printable(part.source.name()), error.what()));
  } catch (const Error& error) {
    fail("'{}': {}", part.source.name(), error.what());
  }
  notes.push_back(format("pixels for '{}'{}: {}", input_.name, origin, feed_->description()));
}

void Column::scan(Part& part) {
  const std::string& path = part.source.path;
  part.division.count = 1;
  if (const Tensor& array = part.source.array; array.has_value()) {
    part.content = Content::tensors;
    part.dtype = array.dtype();
    part.shape = array.shape();
    part.kept = std::make_shared<Array>(array);
    return;
  }
  if (kind_by_name(path) == FileKind::image) return;

  const Blob file = Blob::map(path);
  std::error_code error;
  const bool is_pipe = std::filesystem::is_fifo(path, error);
  if (kind_of(path, file.bytes()) == FileKind::image) {
    if (!is_pipe) return;
    part.kept = std::make_shared<Array>(ArrayHeader{DType::u8, {std::ssize(file)}, 1}, file);
    return;
  }
  auto [array, from_idx] =
      in_file(path, [&] { return open_for(file, part.source, input_, raw_unit_); });
  part.content = Content::tensors;
  part.dtype = array.dtype();
  part.shape = array.shape();
  part.from_idx = from_idx;

  const Blob& storage = array.storage();
  storage.done_with_all();
  const bool unpacked = storage.is_mapped() && !file.shares_file_with(storage);
  const bool keep = is_pipe || (unpacked && kept_count_++ < max_kept_files);
  current_part_ = &part;
  current_ = std::make_shared<Array>(std::move(array));
  if (keep) part.kept = current_;
}

/// Takes an array of bytes for pixels, if it has the shape of images.
void Column::find_pixels(Part& part) const {
  if (part.dtype != DType::u8 || element_count(part.shape) == 0) return;
  if (kind_by_name(part.source.path) == FileKind::raw) return;

  const auto is_channels = [](Index size) { return size == 1 || size == 3; };
  Shape shape = part.shape;
  if (shape.size() == 2) {
    // One gray image, unless each row is one that was flattened.
    const auto rows = skerry::divide(shape, input_, Unit::row);
    const Index side = std::llround(std::sqrt(static_cast<double>(shape[1])));
    if (rows && rows->count == shape[0] && input_.shape && side * side == shape[1]) {
      shape = {shape[0], side, side, 1};
    } else {
      shape = {1, shape[0], shape[1], 1};
    }
  } else if (shape.size() == 3) {
    const bool one =
        !part.from_idx &&
        (is_channels(shape[2]) || (shape[0] == 3 && fits({1, 3, shape[1], shape[2]}, input_)));
    shape.insert(one ? shape.begin() : shape.end(), 1);
  }
  if (shape.size() != 4 || !(is_channels(shape[3]) || is_channels(shape[1]))) return;
  part.content = is_channels(shape[3]) ? Content::pixel_rows : Content::pixel_planes;
  part.division = {shape[0], {shape[1], shape[2], shape[3]}};
}

bool Column::fits_as_it_is() const {
  return std::ranges::all_of(parts_, [&](const Part& part) {
    return part.content == Content::tensors && fits(part.shape, input_);
  });
}

const Shape* Column::only_shape() const { return parts_.size() == 1 ? &parts_[0].shape : nullptr; }

void Column::divide(Unit unit, std::vector<std::string>& notes) {
  Index first = 0;
  for (Part& part : parts_) {
    if (part.content == Content::tensors) {
      const auto division = skerry::divide(part.shape, input_, unit);
      require(division.has_value(),
              "'{}' holds {} {}, but the model's input '{}' is {}; save it in that shape{}",
              part.source.name(), part.dtype, part.shape, input_.name, type_text(input_),
              part.source.is_chosen ? ", or choose another array" : "");
      require(division->count > 0, "'{}' holds no samples: it is {} {}", part.source.name(),
              part.dtype, part.shape);
      part.division = *division;
      if (long_axes(part.shape) - (division->count > 1 ? 1 : 0) != long_axes(division->sample)) {
        add_once(notes, format("reshaping samples to {} for '{}'", division->sample, input_.name));
      }
    }
    part.first = first;
    first += part.division.count;
  }
}

bool Column::shapes_vary() const {
  if (feed_ && feed_->size_varies()) return true;
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return part.content == Content::tensors &&
           (feed_ || part.division.sample != parts_[0].division.sample);
  });
}

const Column::Part& Column::part_of(Index sample) const {
  return *(std::ranges::upper_bound(parts_, sample, {}, &Part::first) - 1);
}

std::string Column::name(Index sample) const {
  const Part& part = part_of(sample);
  const std::string& path = part.source.path;
  const std::string name =
      part.source.in_test_set ? path.substr(0, path.rfind('/')) : part.source.name();
  return part.division.count == 1 ? name : format("{}[{}]", name, sample - part.first);
}

std::shared_ptr<const Array> Column::array_of(const Part& part) const {
  const std::lock_guard lock(mutex_);
  if (current_part_ == &part) return current_;
  std::shared_ptr<const Array> array = part.kept;
  if (!array) {
    const Blob file = Blob::map(part.source.path);
    array = in_file(part.source.name(), [&] {
      auto opened = std::make_shared<Array>(open_for(file, part.source, input_, raw_unit_).array);
      require(opened->dtype() == part.dtype && opened->shape() == part.shape,
              "it changed while it was being read");
      return opened;
    });
  }
  if (current_) current_->storage().done_with_all();
  current_part_ = &part;
  return current_ = array;
}

Blob Column::image_file(const Part& part) const {
  Blob file = part.kept ? part.kept->storage() : Blob::map(part.source.path);
  in_file(part.source.path, [&] { reject_placeholder(file.bytes()); });
  return file;
}

std::optional<PictureGeometry> Column::geometry(Index sample) const {
  const Part& part = part_of(sample);
  if (part.content == Content::tensors) return {};
  ImageHeader header;
  if (part.content == Content::image) {
    const Blob file = image_file(part);
    header = in_file(part.source.path, [&] { return read_image_header(file.bytes()); });
  } else {
    const std::size_t axis = part.content == Content::pixel_planes ? 1 : 0;
    header = {part.division.sample[axis], part.division.sample[axis + 1]};
  }
  const ImageSize size = {header.height, header.width};
  return PictureGeometry{size, header.orientation, feed_->place(size)};
}

Tensor Column::read(Index sample) const {
  const Part& part = part_of(sample);
  const std::string& path = part.source.path;
  if (part.content == Content::image) {
    const Blob file = image_file(part);
    return in_file(path, [&] { return (*feed_)(decode_image(file.bytes())); });
  }
  const Shape& shape = part.division.sample;
  const Tensor stored = array_of(part)->read((sample - part.first) * element_count(shape), shape);
  if (part.content != Content::tensors) {
    return in_file(part.source.name(), [&] {
      return (*feed_)(part.content == Content::pixel_planes ? from_planes(stored) : Image{stored});
    });
  }
  const auto tensor = converted_safely(stored, input_.dtype);
  if (!tensor) {
    fail(
        "'{}' holds {} values that would change as {}, the type of the model's input '{}'; "
        "convert them as you see fit, and save them as that",
        name(sample), part.dtype, input_.dtype, input_.name);
  }
  return *tensor;
}

}  // namespace skerry
