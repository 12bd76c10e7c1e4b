#pragma once

#include <string>
#include <string_view>

#include "core/base/function_ref.h"

namespace skerry {

/// Receives text piece by piece, so that a long report is never held whole in memory.
using Sink = FunctionRef<void(std::string_view)>;

enum class Tone { plain, strong, faint, warning, error };

/// What a terminal can show. The default suits a file or a pipe.
struct Style {
  bool colour = false;
  int width = 0;  ///< Of a terminal, in columns; 0 for no limit

  /// `text`, made safe for a terminal, in that tone.
  std::string paint(std::string_view text, Tone tone = Tone::plain) const;

  /// The same, followed by a newline.
  std::string line(std::string_view text, Tone tone = Tone::plain) const {
    return paint(text, tone) + "\n";
  }
};

/// The columns that printable UTF-8 takes on a terminal.
int columns_of(std::string_view text);

/// `text` as one word of a shell command, quoted if it has to be.
std::string shell_word(const std::string& text);

enum class Keep { start, end };

/// Printable UTF-8, with "..." in place of what does not fit into `columns`.
std::string shortened(std::string_view text, int columns, Keep keep);

}  // namespace skerry
