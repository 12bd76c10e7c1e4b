#pragma once

// Finds what the numbers in a set of masks mean. One file is not enough to tell: 255 is the
// foreground if the set has only 0 and 255, a class out of range if it also has 1, and white in a
// photograph.

#include "tools/data/masks/files.h"

namespace skerry {

enum class MaskMeaning {
  classes,          ///< Each number is a class
  black_and_white,  ///< Black is class 0, and white is class 1
  flat_colours,     ///< A few colours or grays, which may stand for classes or for themselves
  pictures,         ///< Shades from 0 to 255
};

struct MaskSurvey {
  MaskMeaning meaning = MaskMeaning::classes;
  bool is_blank = false;  ///< Every pixel of every mask has the same number
};

/// Reads all masks, but stops once they turn out to be photographs. Throws if they are not classes
/// and `allows_shades` is false, or if a class is not below `classes`. That is 0 if the number is
/// unknown.
MaskSurvey survey_masks(const MaskFiles& files, Index classes, bool allows_shades);

}  // namespace skerry
