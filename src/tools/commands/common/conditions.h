#pragma once

#include "tools/devices/board_report.h"
#include "tools/report/page.h"
#include "tools/report/table.h"

namespace skerry {

/// A table to end a command's text with, or nothing for this machine, unless it is emulated.
std::string board_text(const BoardReport& board, const Style& style);

void add_board(Page& page, const BoardReport& board);

}  // namespace skerry
