#include "core/base/text.h"
#include "tools/commands/common/report.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

/// It has rows only for what the board can report.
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

std::string clipping_text(const ClippedInput& clipped) {
  const auto& [input, share, low, high] = clipped;
  return format(
      "{} of the values from the input '{}' were clipped to the quantized range, {:.4g} to {:.4g}.",
      share < 0.0001 ? "Under 0.01%" : percent_text(share, 2), input, low, high);
}

std::string emulation_text(const Target& target, Device device) {
  return format("No chip ran this: {} emulated the target {}.",
                device == Device::qemu ? "QEMU" : "Skerry", target.name);
}

}  // namespace

std::string RunConditions::text(const Style& style) const {
  std::string lines;
  for (const ClippedInput& input : clipped) {
    if (input.share > 0) lines += style.line(clipping_text(input), Tone::warning);
  }
  if (emulated_target) lines += style.line(emulation_text(*emulated_target, device), Tone::faint);
  return board ? lines + board_text(*board, style) : lines;
}

Json RunConditions::json() const {
  Json json;
  for (const auto& [input, share, low, high] : clipped)
    json["clipped"].push_back({{"input", input}, {"share", share}, {"low", low}, {"high", high}});
  if (emulated_target) {
    json["emulation"] = {{"target", emulated_target->name},
                         {"by", device == Device::qemu ? "qemu" : "skerry"}};
  }
  if (backend.asked.name != "cpu") json.update(backend_json(backend));
  if (board) json["board"] = json_of(*board);
  return json;
}

void RunConditions::add_notes(Page& page) const {
  if (emulated_target) page.add_note(emulation_text(*emulated_target, device));
  if (backend.device) page.add_note(format("Computed on {}.", gpu_text(backend)));
  for (const ClippedInput& input : clipped) {
    if (input.share > 0) page.add_note(clipping_text(input));
  }
}

std::string board_text(const BoardReport& board, const Style& style) {
  return board.device.empty() && !board.emulated ? "" : "\n" + board_table(board).text(style);
}

void add_board(Page& page, const BoardReport& board) {
  page.add_heading(board.device.empty() ? "Machine" : "Board");
  page.add(html_table(board_table(board)));
}

Json json_of(const BoardReport& board) {
  return {{"device", board.device.empty() ? "local" : board.device},
          {"model", board.model},
          {"cpu", board.cpu},
          {"architecture", board.architecture},
          {"emulated", board.emulated},
          {"cores", board.cores},
          {"memory_bytes", board.memory_bytes},
          {"governor", board.governor},
          {"max_frequency_mhz", board.max_frequency_mhz},
          {"load", board.load},
          {"seconds", board.seconds},
          {"cpu_seconds", board.cpu_seconds},
          {"peak_memory_bytes", board.peak_memory_bytes},
          {"temperature_before_celsius", board.temperature_before},
          {"temperature_celsius", board.temperature},
          {"throttled", board.throttled},
          {"energy_joules", board.joules}};
}

}  // namespace skerry
