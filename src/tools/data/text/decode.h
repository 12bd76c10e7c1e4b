#pragma once

#include <string>

#include "core/platform/files/blob.h"

namespace skerry {

/// A form in which names that look alike are equal, whatever their letter case, their kind of space
/// and the way their accents are stored.
std::string folded(std::string_view text);

/// A text file as UTF-8 without a byte order mark. It must be UTF-8, unless its mark says UTF-16.
std::string decode_text(ByteSpan bytes);

}  // namespace skerry
