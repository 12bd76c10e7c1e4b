#pragma once

#include <string>
#include <string_view>

namespace skerry {

enum class Tone { plain, strong, faint, warning, error };

/// What the place where text goes can show.
struct Style {
  bool colour = false;
  int width = 0;  ///< Of a terminal, in columns; 0 for no limit

  /// `text`, made safe for a terminal, in that tone.
  std::string paint(std::string_view text, Tone tone = Tone::plain) const;
};

/// The columns that printable UTF-8 takes on a terminal.
int columns_of(std::string_view text);

enum class Keep { start, end };

/// Printable UTF-8, with "..." in place of what does not fit into `columns`.
std::string shortened(std::string_view text, int columns, Keep keep);

}  // namespace skerry
