#include "tools/commands/common/conditions.h"

#include "core/base/text.h"
#include "tools/report/json.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

/// Only what the board exposes.
Table board_table(const BoardReport& board) {
  Table table({{"", Table::Fit::left}, {"", Table::Fit::left}});
  const auto add = [&](const char* title, std::vector<std::string> parts) {
    std::erase(parts, "");
    if (!parts.empty()) table.add({title, join(parts)});
  };
  const auto text = [](const auto& value, fmt::format_string<double> form) {
    return value ? format(form, static_cast<double>(*value)) : "";
  };
  add("Board", {board.device, board.model.value_or("")});
  add("Cores", {format("{} of {}", board.cores, board.cpu.value_or(board.architecture)),
                text(board.max_frequency_mhz, "up to {:.0f} MHz"),
                board.governor ? *board.governor + " governor" : ""});
  add("Memory", {format("{} at the peak{}", bytes_text(board.peak_memory_bytes),
                        board.memory_bytes ? ", of " + bytes_text(*board.memory_bytes) : "")});
  add("Load", {text(board.load, "{:.2f} before the command")});
  add("Temperature", {text(board.temperature_before, "{:.0f} °C before"),
                      text(board.temperature, "{:.0f} °C after")});
  if (board.throttled) {
    table.add({"Throttled", *board.throttled ? "yes, so it ran slower than it can" : "no"},
              *board.throttled ? Tone::warning : Tone::plain);
  }
  if (board.joules)
    add("Energy", {format("{:.3g} J in {}", *board.joules, time_text(board.seconds))});
  if (board.emulated) {
    table.add({"Emulated", format("the {} program ran under an emulator, so times and memory say "
                                  "nothing of a real board",
                                  board.architecture)},
              Tone::warning);
  }
  return table;
}

}  // namespace

std::string board_text(const BoardReport& board, const Style& style) {
  return board.device.empty() && !board.emulated ? "" : "\n" + board_table(board).text(style);
}

void add_board(Page& page, const BoardReport& board) {
  page.add_heading(board.device.empty() ? "Machine" : "Board");
  page.add(html_table(board_table(board)));
}

Json json_of(const BoardReport& board) {
  return {{"device", board.device.empty() ? "local" : board.device},
          {"model", or_null(board.model)},
          {"cpu", or_null(board.cpu)},
          {"architecture", board.architecture},
          {"emulated", board.emulated},
          {"cores", board.cores},
          {"memory_bytes", or_null(board.memory_bytes)},
          {"governor", or_null(board.governor)},
          {"max_frequency_mhz", or_null(board.max_frequency_mhz)},
          {"load", or_null(board.load)},
          {"seconds", board.seconds},
          {"cpu_seconds", board.cpu_seconds},
          {"peak_memory_bytes", board.peak_memory_bytes},
          {"temperature_before_celsius", or_null(board.temperature_before)},
          {"temperature_celsius", or_null(board.temperature)},
          {"throttled", or_null(board.throttled)},
          {"energy_joules", or_null(board.joules)}};
}

}  // namespace skerry
