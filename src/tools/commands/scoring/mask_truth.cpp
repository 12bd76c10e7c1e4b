#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "tools/commands/scoring/task.h"
#include "tools/data/masks/masks.h"

namespace skerry {

MaskUse use_of_masks(const DataPath& path, const Shape& sample, const Dataset& data) {
  if (sample.size() != 2 && sample.size() != 3) return MaskUse::none;
  const MaskFiles files(path, data);
  if (files.empty()) return MaskUse::none;
  const Index channels = sample.size() == 2 ? 1 : sample[channel_axis(sample, data).value_or(0)];
  return channels == 1 || (channels == 3 && files.starts_in_colour()) ? MaskUse::values
                                                                      : MaskUse::classes;
}

std::optional<int> axis_of_masks(const DataPath& path, const Shape& sample, const Dataset& data) {
  if (sample.size() != 3 || MaskFiles(path, data).empty()) return {};
  const std::optional<int> axis = channel_axis(sample, data);
  require(!axis || sample[*axis] > 1,
          "masks of classes need a score for each class, but the model gives one for each pixel");
  return axis;
}

std::shared_ptr<const Dataset> open_masks(const LearningTask& task, const DataPath& path,
                                          const Dataset& data) {
  const training::Objective& objective = task.objective;
  if (!takes_masks(objective.truth)) return nullptr;
  MaskFiles files(path, data);
  if (files.empty()) return nullptr;
  Shape example = objective.form.sample;
  Index classes = task.classes;
  if (objective.class_axis) {
    classes = example[*objective.class_axis];
    example.erase(example.begin() + *objective.class_axis);
  }
  return std::make_shared<MaskSet>(std::move(files), data, objective.truth, example, classes);
}

void check_arrays_line_up(const Dataset& truth, const Dataset& data) {
  const std::optional<PictureGeometry> picture = data.geometry(0);
  if (!picture || picture->window.keeps_all() || dynamic_cast<const MaskSet*>(&truth) != nullptr)
    return;
  const Shape shape = truth.read_range(0, 1)[0].shape();
  const std::array size = {picture->size.height, picture->size.width};
  require(std::ranges::search(std::span(shape).subspan(1), size).empty(),
          "'{}' has the size of its picture, which is cropped or padded, but only masks "
          "follow their pictures; save them as PNG or as integers without a channel axis, or fit "
          "the pictures without a crop",
          printable(truth.name(0)));
}

}  // namespace skerry
