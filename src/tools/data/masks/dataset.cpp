#include "tools/data/masks/masks.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/ops/eager.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/files/data_file.h"
#include "tools/data/images/resize.h"

namespace skerry {
namespace {

/// The height and width of the first sample as the model gets it. In an array, the channels are
/// taken to be the smaller of the two outer axes.
ImageSize input_size(const Dataset& data) {
  if (const auto picture = data.geometry(0)) return picture->window.kept;
  const Shape shape = data.read_range(0, 1)[0].shape();
  if (shape.size() < 3) return {};
  const auto last = std::span(shape).last(3);
  const bool channels_last = shape.size() > 3 && last[2] < last[0];
  return channels_last ? ImageSize{last[0], last[1]} : ImageSize{last[1], last[2]};
}

}  // namespace

bool takes_masks(const ValueInfo& truth) {
  return truth.shape && (truth.shape->size() == 3 || truth.shape->size() == 4);
}

std::optional<int> channel_axis(const Shape& sample, const Dataset& data) {
  const ImageSize input = input_size(data);
  const bool fits_first = MapScale::between(input, {sample[1], sample[2]}).has_value();
  const bool fits_last = MapScale::between(input, {sample[0], sample[1]}).has_value();
  if (fits_first != fits_last) return fits_first ? 0 : 2;
  if (sample[0] == sample[2]) return {};
  return sample[2] > 0 && (sample[0] < 0 || sample[2] < sample[0]) ? 2 : 0;
}

MaskSet::MaskSet(MaskFiles files, const Dataset& data, const ValueInfo& truth, Shape example,
                 Index classes)
    : files_(std::move(files)), dtype_(truth.dtype) {
  require(size() == data.size(), "there are {} masks, such as '{}', but {} samples", size(),
          printable(name(0)), data.size());
  for (Index i = 0; i < size(); ++i) {
    check_interrupt();
    const std::optional<PictureGeometry> picture = data.geometry(i);
    if (!picture) break;
    pictures_.push_back(*picture);
  }
  if (std::ssize(pictures_) < size()) {
    pictures_.clear();
    array_size_ = input_size(data);
  }
  const Shape declared = declared_sizes(truth);
  if (example.empty()) example.assign(declared.begin() + 1, declared.end());
  find_layout(example, data);
  const bool is_open =
      std::ranges::any_of(std::span(declared).subspan(1), [](Index n) { return n < 0; });
  sizes_vary_ = is_open && data.fixed_batch_size() == 1;

  // Reports a mask of the wrong size now, before the survey reads every mask.
  in_file(name(0), [&] {
    Image first = files_.read(0).image;
    place(0, first);
  });
  const bool allows_shades = is_float(dtype_) && (channels_ == 1 || channels_ == 3);
  survey_ = survey_masks(files_, is_float(dtype_) ? std::max<Index>(channels_, 2) : classes,
                         allows_shades);
}

void MaskSet::find_layout(const Shape& sample, const Dataset& data) {
  first_map_ = {sample[sample.size() - 2], sample.back()};
  if (sample.size() == 3) {
    channel_axis_ = channel_axis(sample, data).value_or(0);
    channels_ = sample[*channel_axis_];
    if (channel_axis_ == 2) first_map_ = {sample[0], sample[1]};
    require(channels_ > 0 && (channels_ == 1 || is_float(dtype_)),
            "a mask has one class a pixel, but the truth of a sample is {} {}", dtype_, sample);
  }
  const bool is_open = first_map_.height < 0 || first_map_.width < 0;
  scale_ = is_open ? MapScale() : MapScale::between(input_size(data), first_map_);
}

/// Turns `mask` as its picture was, and says where its pixels go.
CropWindow MaskSet::place(Index sample, Image& mask) const {
  const bool is_known = first_map_.height > 0 && first_map_.width > 0;
  if (pictures_.empty()) {
    // Where arrays differ in size, only the mask can tell that of its own.
    if (!is_known || (sizes_vary_ && sample > 0)) return {mask.size(), mask.size()};
    return follow(mask.size(), {array_size_, 0, {array_size_, array_size_}}, first_map_);
  }
  const PictureGeometry& picture = pictures_[sample];
  mask = turned_like(mask, picture);
  const ImageSize size = mask.size();
  const ImageSize kept = picture.window.kept;
  if (is_known && kept == pictures_[0].window.kept) return follow(size, picture, first_map_);
  return follow(size, picture, scale_ ? (*scale_)(kept) : size);
}

Shape MaskSet::shape_of(ImageSize map) const {
  Shape shape = {1, map.height, map.width};
  if (channel_axis_) shape.insert(shape.begin() + 1 + *channel_axis_, channels_);
  return shape;
}

/// Pixels beyond the picture's edges have class 0.
Tensor MaskSet::read_classes(Index sample) const {
  Mask mask = files_.read(sample);
  const auto [resized, map, top, left] = place(sample, mask.image);
  const std::vector<Index> rows = nearest_positions(mask.image.height(), resized.height);
  const std::vector<Index> columns = nearest_positions(mask.image.width(), resized.width);
  const Index pixels = map.height * map.width;
  Tensor result = Tensor::zeros(DType::i32, shape_of(map));
  const auto out = result.values<std::int32_t>();
  for (Index i = 0; i < pixels; ++i) {
    const Index y = top + i / map.width;
    const Index x = left + i % map.width;
    const bool is_inside = y >= 0 && y < resized.height && x >= 0 && x < resized.width;
    Index number = is_inside ? mask.at(rows[y], columns[x]) : 0;
    if (survey_.meaning == MaskMeaning::black_and_white) number = std::min<Index>(number, 1);
    if (channels_ == 1) {
      out[i] = static_cast<std::int32_t>(number);
    } else {
      require(number < channels_, "it changed while it was being read");
      out[channel_axis_ == 0 ? number * pixels + i : i * channels_ + number] = 1;
    }
  }
  return result;
}

Tensor MaskSet::read_shades(Index sample) const {
  Image picture = files_.read_picture(sample);
  const CropWindow window = place(sample, picture);
  const bool is_flat = survey_.meaning == MaskMeaning::flat_colours;
  const Image image = resize_and_crop(channels_ == 1 ? to_gray(picture) : picture, window,
                                      is_flat ? Resample::nearest : Resample::bilinear);
  const Index pixels = image.height() * image.width();
  const Index step = image.channels();
  const std::uint8_t* in = image.row(0);
  Tensor result(DType::f32, shape_of(window.kept));
  const auto out = result.values<float>();
  for (Index i = 0; i < pixels; ++i) {
    for (Index c = 0; c < channels_; ++c)
      out[channel_axis_ == 0 ? c * pixels + i : i * channels_ + c] =
          static_cast<float>(in[i * step + c % step]) / 255;
  }
  return result;
}

Tensors MaskSet::read(std::span<const Index> samples) const {
  const bool has_classes =
      survey_.meaning == MaskMeaning::classes || survey_.meaning == MaskMeaning::black_and_white;
  Tensors rows;
  for (const Index sample : samples) {
    check_interrupt();
    rows.push_back(in_file(name(sample), [&] {
      Tensor row = converted(has_classes ? read_classes(sample) : read_shades(sample), dtype_);
      require(rows.empty() || row.shape() == rows[0].shape(),
              "it differs in size from '{}', so they cannot share a batch",
              printable(name(samples[0])));
      return row;
    }));
  }
  return {ops::joined(rows, 0)};
}

}  // namespace skerry
