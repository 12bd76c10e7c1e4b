#pragma once

// What the numbers in a set of masks mean. One file cannot tell: 255 is the foreground where the
// set has only 0 and 255, a class that is out of range where it also has 1, and white in a photo.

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

/// Reads all masks, or until they prove to be pictures. Only classes will do unless
/// `allows_shades`. Throws if they hold classes, but not those from 0 to below `classes`, which is
/// 0 if unknown.
MaskSurvey survey_masks(const MaskFiles& files, Index classes, bool allows_shades);

}  // namespace skerry
