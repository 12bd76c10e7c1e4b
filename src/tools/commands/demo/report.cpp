// The text and the JSON of `demo`.

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "tools/commands/demo/command.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

constexpr int usual_columns = 80;

/// `words`, with `line_break` in place of a space wherever a line would pass `columns`.
template <class Words>
std::string filled(const Words& words, int columns, std::string_view line_break) {
  std::string text;
  for (const auto& word : words) {
    const std::size_t line = text.size() - (text.rfind('\n') + 1);
    const bool fits = line + 1 + word.size() + line_break.find('\n') <= std::size_t(columns);
    if (!text.empty()) text += fits ? " " : line_break;
    text += word;
  }
  return text + "\n";
}

std::string painted_lines(std::string_view text, const Style& style, Tone tone,
                          std::string_view indent = "") {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = text.find('\n');
    result += format("{}{}\n", indent, style.paint(text.substr(0, end), tone));
    text.remove_prefix(end + 1);
  }
  return result;
}

std::string cd_text(const std::filesystem::path& folder) {
  return format("cd {}\n",
                shell_word((folder.native().starts_with('-') ? "./" : "") + folder.native()));
}

}  // namespace

StageTexts texts_of(const DemoStage& stage) {
  constexpr std::array names = {"Float", "Int8", "M4, emulated", "M4, QEMU"};
  return {names[static_cast<int>(stage.kind)], percent_text(stage.accuracy(), 2),
          stage.ram_bytes ? format("{} flash, {} RAM", kibibytes_text(stage.bytes),
                                   kibibytes_text(*stage.ram_bytes))
                          : kibibytes_text(stage.bytes) + " ONNX file",
          stage.instructions
              ? scaled_text(static_cast<double>(*stage.instructions)) + " instructions"
              : time_text(stage.host_seconds.value_or(0)) + " on the host"};
}

std::string commands_text(const std::vector<Strings>& commands, int columns) {
  std::string text;
  for (Strings words : commands) {
    words.insert(words.begin(), "skerry");
    text += filled(words, columns, " \\\n    ");
  }
  return text;
}

std::string agreement_text(const DemoResult& result) {
  const Index all = std::ssize(result.pictures);
  if (result.same_as_emulated == all)
    return format(
        "QEMU's outputs equal the emulation's, bit for bit, on all {} images, so its accuracy "
        "differs only because they are few.",
        all);
  return format("QEMU's outputs differ from the emulation's on {} of {} images: a fault in Skerry.",
                all - result.same_as_emulated, all);
}

void write_text(const DemoResult& result, const Style& style, Sink out) {
  const int columns = style.width > 0 ? std::min(style.width, 100) : usual_columns;
  const auto paragraph = [&](std::string_view text, Tone tone) {
    out(painted_lines(filled(split(text, " "), columns, "\n"), style, tone));
  };
  Table table({{"Stage"}, {"Accuracy", right}, {"Images", right}, {"Size"}, {"Speed"}});
  for (const DemoStage& stage : result.stages) {
    const auto [title, accuracy, size, speed] = texts_of(stage);
    table.add({title, accuracy, grouped_text(stage.samples), size, speed});
  }
  out(table.text(style) + "\n");
  paragraph(agreement_text(result),
            result.same_as_emulated == std::ssize(result.pictures) ? Tone::faint : Tone::error);
  paragraph(demo_speed_remark, Tone::faint);

  out(format("\n{}\n", style.paint("To repeat the stages", Tone::strong)));
  out(painted_lines(cd_text(result.output) + commands_text(result.commands, columns - 2), style,
                    Tone::plain, "  "));
  paragraph(demo_commands_remark, Tone::faint);
  out(format("\n{} {}\n", style.paint("The report:", Tone::strong),
             style.paint(absolute(result.report).string())));
}

void write_json(const DemoResult& result, Sink out) {
  constexpr std::array keys = {"float", "int8", "emulated", "qemu"};
  Json json = {{"output", result.output.string()}, {"report", result.report.string()}};
  for (const DemoStage& stage : result.stages) {
    Json& entry = json["stages"][keys[static_cast<int>(stage.kind)]];
    entry = {{"samples", stage.samples}, {"top1", stage.accuracy()}};
    entry[stage.ram_bytes ? "flash_bytes" : "file_bytes"] = stage.bytes;
    if (stage.ram_bytes) entry["ram_bytes"] = *stage.ram_bytes;
    if (stage.host_seconds) entry["host_ms"] = milliseconds(*stage.host_seconds);
    if (stage.instructions) entry["instructions"] = *stage.instructions;
  }
  json["stages"]["qemu"]["same_as_emulated"] = result.same_as_emulated;
  for (const Strings& words : result.commands)
    json["commands"].push_back("skerry " + join(words, " "));
  write(json, out);
}

}  // namespace skerry
