#pragma once

// The conditions under which a command ran, as text, JSON and parts of a page.

#include "tools/commands/common/options.h"
#include "tools/report/json.h"
#include "tools/report/page.h"

namespace skerry {

/// How much of one input's data lay outside the range that a quantized model can represent.
struct ClippedInput {
  std::string input;
  double share = 0;

  /// The range, after any arithmetic that the model does on the input before it quantizes it.
  double low = 0;
  double high = 0;
};

/// What a reader must know to judge the results of `run` or `eval`.
struct RunConditions {
  std::vector<ClippedInput> clipped;        ///< Empty unless the model is quantized
  const Target* emulated_target = nullptr;  ///< Null unless the model is a compiled folder
  Device device = Device::local;
  std::optional<BoardReport> board;  ///< Absent unless the command ran on a board

  /// Lines to end a command's text with.
  std::string text(const Style& style) const;

  /// An object with a key for each condition that applies, or null if none does.
  Json json() const;

  /// Adds the notes that open a page. The board has a section of its own: see `add_board`.
  void add_notes(Page& page) const;
};

/// A table to end a command's text with. It is empty on the user's own machine, unless the program
/// runs under an emulator.
std::string board_text(const BoardReport& board, const Style& style);
Json json_of(const BoardReport& board);
void add_board(Page& page, const BoardReport& board);

}  // namespace skerry
