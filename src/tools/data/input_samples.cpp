#include "tools/data/input_samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/base/dtype.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"

namespace skerry {
namespace {

/// Well below the 65,530 mappings that Linux allows a process.
constexpr std::size_t max_kept_files = 4096;

/// Opens a file of bare little-endian numbers, as samples with the type and shape of `input`.
Array open_raw(const Blob& file, const ValueInfo& input, SampleUnit unit) {
  reject_placeholder(file.bytes());
  require(input.dtype != DType::string,
          "a raw file cannot hold the strings of the input '{}'; save them as .npy", input.name);
  Shape shape = input.shape ? declared_sizes(input) : Shape();
  const bool by_rows = !shape.empty() && (unit == SampleUnit::row || shape[0] < 0 || shape[0] == 1);
  if (by_rows) shape[0] = 1;
  require(input.shape && std::ranges::all_of(shape, [](Index size) { return size > 0; }),
          "a raw file has no shape, and the model's input '{}' is {}; give --shape {}=SIZES, with "
          "sizes such as 1x3x224x224",
          input.name, type_text(input), input.name);

  const std::size_t sample_bytes = element_count(shape) * size_of(input.dtype);
  require(file.size() % sample_bytes == 0,
          "it has {} bytes, which is no multiple of the {} bytes of one sample of the input '{}' "
          "({} {}); check the type and shape that it was saved with",
          file.size(), sample_bytes, input.name, input.dtype, shape);
  const auto count = static_cast<Index>(file.size() / sample_bytes);
  if (by_rows) {
    shape[0] = count;
  } else if (count > 1) {
    shape.insert(shape.begin(), count);
  }
  return {{input.dtype, std::move(shape), size_of(input.dtype)}, file};
}

FileArray open_for(const Blob& file, const SampleSource& source, const ValueInfo& input,
                   SampleUnit unit) {
  const FileKind kind = kind_of(source.path, file.bytes());
  if (kind == FileKind::raw) return {open_raw(file, input, unit)};
  return open_array(file, kind, input.name, source.key);
}

Image from_planes(const Tensor& planes) {
  const Index channels = planes.shape()[0];
  const Tensor pixels = transposed(planes.reshaped({channels, planes.size() / channels}));
  return {pixels.reshaped({planes.shape()[1], planes.shape()[2], channels})};
}

Index long_axes(const Shape& shape) { return std::ssize(shape) - std::ranges::count(shape, 1); }

void add_once(std::vector<std::string>& notes, std::string note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
}

}  // namespace

InputSamples::InputSamples(ValueInfo input, std::vector<SampleSource> sources,
                           const Preprocess& preprocess, const ScalingFallback& fallback,
                           SampleUnit unit, std::vector<std::string>& notes)
    : input_(std::move(input)), raw_unit_(unit) {
  require(!input_.sequence,
          "the model's input '{}' is a sequence, which no file can feed; use Python or C++",
          input_.name);
  parts_.reserve(sources.size());
  for (SampleSource& source : sources) {
    check_interrupt();
    Part& part = parts_.emplace_back(Part{std::move(source)});
    scan(part);
    if (part.content == Content::tensors &&
        (part.from_idx || !preprocess.empty() || preprocessor_ ||
         (fallback.bytes != ScalingFallback::Bytes::numbers &&
          looks_like_pictures(*array_of(part), input_)))) {
      find_pixels(part);
    }
    if (part.content != Content::tensors && !preprocessor_) {
      open_preprocessor(part, preprocess, fallback, notes);
    } else if (part.content == Content::tensors && part.dtype != input_.dtype) {
      require(part.dtype != DType::string && input_.dtype != DType::string,
              "'{}' holds {} {}, but the model's input '{}' is {}", part.source.name(), part.dtype,
              part.shape, input_.name, type_text(input_));
      add_once(notes,
               format("converting {} to {} for '{}'", part.dtype, input_.dtype, input_.name));
    }
  }
}

void InputSamples::open_preprocessor(const Part& part, Preprocess preprocess,
                                     const ScalingFallback& fallback,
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
  if (part.content == Content::pixel_rows) size = {part.split.sample[0], part.split.sample[1]};
  try {
    preprocessor_.emplace(input_, std::move(preprocess), size);
  } catch (const UnknownScaling& error) {
    throw UnknownScaling(
        format("'{}' holds pixels, but {}", printable(part.source.name()), error.what()));
  } catch (const Error& error) {
    fail("'{}': {}", part.source.name(), error.what());
  }
  notes.push_back(
      format("pixels for '{}'{}: {}", input_.name, origin, preprocessor_->description()));
}

void InputSamples::scan(Part& part) {
  const std::string& path = part.source.path;
  part.split.count = 1;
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

/// Treats a uint8 array as images if it has the shape of images.
void InputSamples::find_pixels(Part& part) const {
  if (part.dtype != DType::u8 || element_count(part.shape) == 0) return;
  if (kind_by_name(part.source.path) == FileKind::raw) return;

  Shape shape = part.shape;
  if (shape.size() == 2) {
    // One gray image, unless each row is one that was flattened.
    const auto rows = skerry::split_into_samples(shape, input_, SampleUnit::row);
    const Index side = std::llround(std::sqrt(static_cast<double>(shape[1])));
    const bool is_flat = rows && rows->count == shape[0] && input_.shape && side * side == shape[1];
    shape = is_flat ? Shape{shape[0], side, side, 1} : Shape{1, shape[0], shape[1], 1};
  } else if (shape.size() == 3) {
    const bool one =
        !part.from_idx &&
        (is_channel_count(shape[2]) || (shape[0] == 3 && fits({1, 3, shape[1], shape[2]}, input_)));
    shape.insert(one ? shape.begin() : shape.end(), 1);
  }
  if (shape.size() != 4 || !(is_channel_count(shape[3]) || is_channel_count(shape[1]))) return;
  part.content = is_channel_count(shape[3]) ? Content::pixel_rows : Content::pixel_planes;
  part.split = {shape[0], {shape[1], shape[2], shape[3]}};
}

bool InputSamples::fits_as_it_is() const {
  return std::ranges::all_of(parts_, [&](const Part& part) {
    return part.content == Content::tensors && fits(part.shape, input_);
  });
}

void InputSamples::split_into_samples(SampleUnit unit, std::vector<std::string>& notes) {
  Index first = 0;
  for (Part& part : parts_) {
    if (part.content == Content::tensors) {
      const auto split = skerry::split_into_samples(part.shape, input_, unit);
      require(split.has_value(),
              "'{}' holds {} {}, but the model's input '{}' is {}; save it in that shape{}",
              part.source.name(), part.dtype, part.shape, input_.name, type_text(input_),
              part.source.is_chosen ? ", or choose another array" : "");
      require(split->count > 0, "'{}' holds no samples: it is {} {}", part.source.name(),
              part.dtype, part.shape);
      part.split = *split;
      if (long_axes(part.shape) - (split->count > 1 ? 1 : 0) != long_axes(split->sample)) {
        add_once(notes, format("reshaping samples to {} for '{}'", split->sample, input_.name));
      }
    }
    part.first = first;
    first += part.split.count;
  }
}

bool InputSamples::shapes_vary() const {
  if (preprocessor_ && preprocessor_->size_varies()) return true;
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return part.content == Content::tensors &&
           (preprocessor_ || part.split.sample != parts_[0].split.sample);
  });
}

const InputSamples::Part& InputSamples::part_of(Index sample) const {
  return *(std::ranges::upper_bound(parts_, sample, {}, &Part::first) - 1);
}

std::string InputSamples::name(Index sample) const {
  const Part& part = part_of(sample);
  const std::string& path = part.source.path;
  const std::string name =
      part.source.in_test_set ? path.substr(0, path.rfind('/')) : part.source.name();
  return part.split.count == 1 ? name : format("{}[{}]", name, sample - part.first);
}

std::shared_ptr<const Array> InputSamples::array_of(const Part& part) const {
  const std::lock_guard lock(mutex_);
  if (current_part_ == &part) return current_;
  std::shared_ptr<const Array> array = part.kept;
  if (!array) {
    const Blob file = Blob::map(part.source.path);
    in_file(part.source.name(), [&] {
      array = std::make_shared<Array>(open_for(file, part.source, input_, raw_unit_).array);
      require(array->dtype() == part.dtype && array->shape() == part.shape,
              "it changed while it was being read");
    });
  }
  if (current_) current_->storage().done_with_all();
  current_part_ = &part;
  return current_ = array;
}

Blob InputSamples::image_file(const Part& part) const {
  Blob file = part.kept ? part.kept->storage() : Blob::map(part.source.path);
  in_file(part.source.path, [&] { reject_placeholder(file.bytes()); });
  return file;
}

std::optional<PictureGeometry> InputSamples::geometry(Index sample) const {
  const Part& part = part_of(sample);
  if (part.content == Content::tensors) return {};
  ImageHeader header;
  if (part.content == Content::image) {
    const Blob file = image_file(part);
    header = in_file(part.source.path, [&] { return read_image_header(file.bytes()); });
  } else {
    const std::size_t axis = part.content == Content::pixel_planes ? 1 : 0;
    header.size = {part.split.sample[axis], part.split.sample[axis + 1]};
  }
  return PictureGeometry{header.size, header.orientation, preprocessor_->place(header.size)};
}

Tensor InputSamples::read(Index sample) const {
  const Part& part = part_of(sample);
  const std::string& path = part.source.path;
  if (part.content == Content::image) {
    const Blob file = image_file(part);
    return in_file(path, [&] { return (*preprocessor_)(decode_image(file.bytes())); });
  }
  const Shape& shape = part.split.sample;
  const Tensor stored = array_of(part)->read((sample - part.first) * element_count(shape), shape);
  if (part.content != Content::tensors) {
    const Image image = part.content == Content::pixel_planes ? from_planes(stored) : Image{stored};
    return in_file(part.source.name(), [&] { return (*preprocessor_)(image); });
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
