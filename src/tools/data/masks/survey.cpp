#include <algorithm>

#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/masks/masks.h"

namespace skerry {
namespace {

/// Masks with at most this many distinct values were drawn, not photographed.
constexpr Index few_numbers = 16;

struct Numbers {
  std::map<Index, Index> first_mask;  ///< By number: the first mask that has it
  std::optional<Index> first_lossy;
  bool has_palette = false;

  Index count() const { return std::ssize(first_mask); }
  Index highest() const { return first_mask.rbegin()->first; }
};

/// Stops after the row in which it has found more than `most`.
Numbers find_numbers(const MaskFiles& files, Index most) {
  Numbers found;
  for (Index i = 0; i < files.size() && found.count() <= most; ++i) {
    check_interrupt();
    const Mask mask = in_file(files.name(i), [&] { return files.read(i); });
    if (mask.is_lossy && !found.first_lossy) found.first_lossy = i;
    found.has_palette |= mask.has_palette;
    const ImageSize size = mask.image.size();
    Index last = -1;
    for (Index y = 0; y < size.height && found.count() <= most; ++y) {
      for (Index x = 0; x < size.width; ++x) {
        const Index number = mask.at(y, x);
        if (number != last) found.first_mask.try_emplace(number, i);
        last = number;
      }
    }
  }
  return found;
}

bool is_white(Index number) { return number == 0xff || number == 0xffff; }

/// Whether the values were probably meant as classes, because as shades they would be almost black.
/// White is ignored, since data sets mark unlabelled pixels with it.
bool look_like_classes(const Numbers& numbers) {
  Index highest = 0;
  for (const auto& [number, mask] : numbers.first_mask)
    highest = is_white(number) ? highest : std::max(highest, number);
  return (highest > 0 && highest < few_numbers) ||
         (numbers.has_palette && numbers.count() <= few_numbers);
}

[[noreturn]] void refuse(const MaskFiles& files, const Numbers& numbers, Index classes) {
  const char* or_pictures = numbers.count() > few_numbers
                                ? ". If the model is to make such pictures, give --loss mse"
                                : "";
  if (numbers.first_lossy) {
    fail(
        "'{}' is a JPEG, whose compression changes a mask's classes; save the masks as PNG, from "
        "their source{}",
        printable(files.name(*numbers.first_lossy)), or_pictures);
  }
  const auto& [number, mask] = *numbers.first_mask.rbegin();
  if (number >= Mask::colour) {
    fail(
        "'{}' holds the colour #{:06x}, which does not say what class it stands for; save the "
        "masks as gray or palette PNGs of class numbers{}",
        printable(files.name(mask)), number - Mask::colour, or_pictures);
  }
  fail("'{}' holds the class {}, but the model's go from 0 to {}; give every pixel one of those{}",
       printable(files.name(mask)), number, classes - 1, or_pictures);
}

}  // namespace

MaskSurvey survey_masks(const MaskFiles& files, Index classes, bool allows_shades) {
  const Index limit = classes > 0 ? classes : 0x10000;
  const Numbers numbers = find_numbers(files, std::max(limit, few_numbers));
  const bool is_blank = numbers.count() == 1;
  if (!numbers.first_lossy) {
    if (numbers.highest() < limit) return {MaskMeaning::classes, is_blank};
    if (classes == 2 && is_white(numbers.highest()) &&
        (is_blank || (numbers.count() == 2 && numbers.first_mask.contains(0))))
      return {MaskMeaning::black_and_white, is_blank};
  }
  if (!allows_shades || look_like_classes(numbers)) refuse(files, numbers, limit);
  if (const auto deep = numbers.first_mask.upper_bound(0xff);
      deep != numbers.first_mask.end() && deep->first < Mask::colour) {
    fail(
        "'{}' holds numbers of 16 bits, such as {}, whose unit is not known; save the truth as "
        ".npy files of the values that the model is to give",
        printable(files.name(deep->second)), deep->first);
  }
  const bool is_flat = numbers.count() <= few_numbers && !numbers.first_lossy;
  return {is_flat ? MaskMeaning::flat_colours : MaskMeaning::pictures, is_blank};
}

}  // namespace skerry
