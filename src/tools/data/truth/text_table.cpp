#include "tools/data/truth/text_table.h"

#include <csv.h>

#include <algorithm>
#include <new>

#include "core/base/interrupt.h"
#include "tools/data/truth/labels.h"

namespace skerry {
namespace {

bool is_comment(std::string_view line) {
  return line.starts_with("# ") || (line.size() <= 5 && lowercase(line).starts_with("sep="));
}

bool is_between(std::string_view text, std::string_view opening) {
  return text.size() > opening.size() && text.starts_with(opening) && text.back() == opening.back();
}

/// Without what is no part of CSV: Python's quotes, and Excel's way to keep leading zeros.
std::string_view bare(std::string_view text) {
  text = trimmed(text);
  for (const std::string_view opening : {"'", "=\""}) {
    if (is_between(text, opening))
      return trimmed(text.substr(opening.size(), text.size() - opening.size() - 1));
  }
  return text;
}

}  // namespace

std::optional<Line> Lines::next() {
  if (rest_.empty()) return {};
  check_interrupt();
  const auto end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
  const Line line = {++number_, rest_.substr(0, end - rest_.begin())};
  rest_.remove_prefix(line.text.size());
  const std::size_t ending = rest_.starts_with("\r\r\n") ? 3 : rest_.starts_with("\r\n") ? 2 : 1;
  rest_.remove_prefix(std::min(ending, rest_.size()));
  return line;
}

std::optional<Line> Lines::next_of_text() {
  while (const auto line = next()) {
    const std::string_view content = trimmed(line->text);
    if (!content.empty() && content != "\"\"" && !is_comment(content)) return line;
  }
  return {};
}

std::optional<Line> Lines::next_of_table() {
  while (const auto line = next_of_text()) {
    if (line->text.find_first_not_of("\t;,|\" ") != std::string_view::npos) return line;
  }
  return {};
}

Rows::Rows(std::string_view text, char separator)
    : lines_(text), separator_(separator), parser_(new csv_parser(), [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), 0);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), 1 << 16);
}

void Rows::parse(std::string_view text) {
  const auto add_cell = [](void* bytes, std::size_t size, void* user) {
    Rows& rows = *static_cast<Rows*>(user);
    const std::string_view cell = bare({static_cast<const char*>(bytes), size});
    if (std::ssize(rows.row_.cells) <= max_classes && (!cell.empty() || rows.separator_ != ' '))
      rows.row_.cells.emplace_back(cell);
  };
  const auto end_row = [](int, void* user) { static_cast<Rows*>(user)->is_row_whole_ = true; };
  if (csv_parse(parser_.get(), text.data(), text.size(), add_cell, end_row, this) != text.size())
    throw std::bad_alloc();  // Unless it is told to be strict, it has no other way to fail.
}

const Row* Rows::next(Index above) {
  std::optional<Line> line = lines_.next_of_table();
  if (!line) return nullptr;
  row_.line = *line;
  row_.cells.clear();
  for (is_row_whole_ = false; !is_row_whole_; line = is_row_whole_ ? line : lines_.next()) {
    if (!line) {
      throw RowError(format("line {} opens a quote that is never closed; close or remove it",
                            row_.line.number));
    }
    std::string text = std::string(line->text) + '\n';
    if (separator_ == ' ') std::ranges::replace(text, '\t', ' ');
    parse(text);
  }
  if (std::ssize(row_.cells) > max_classes)
    throw RowError(format("line {} has more than {} cells", row_.line.number, max_classes));
  while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
  return row_.line.number > above ? &row_ : next(above);
}

std::string unquoted(std::string_view text) {
  text = trimmed(text);
  if (!is_between(text, "\"")) return std::string(bare(text));
  try {
    Rows rows(text, '\0');
    const Row* row = rows.next();
    return std::string(row != nullptr ? row->cell(0) : text.substr(1, text.size() - 2));
  } catch (const RowError&) {
    return std::string(text);
  }
}

std::string heading_word(std::string_view cell) {
  std::string word = lowercase(cell);
  std::erase_if(word,
                [](char c) { return std::string_view(" _-#.:").find(c) != std::string::npos; });
  return word;
}

Heading heading_of(std::string_view cell) {
  const std::string word = heading_word(cell);
  // One of `stems`, alone or with an ending: "class", "class_id", "Class name".
  const auto is_of = [&](std::string_view stems, std::string_view endings) {
    return std::ranges::any_of(split(stems, " "), [&](std::string_view stem) {
      return word == stem ||
             (word.starts_with(stem) &&
              std::ranges::count(split(endings, " "), word.substr(stem.size())) > 0);
    });
  };
  if (word.empty() || word.starts_with("unnamed")) return Heading::none;
  if (is_of("label class category target truth groundtruth gt truelabel trueclass ytrue",
            "s es id index idx number name names label"))
    return Heading::label;
  if (is_of("file image img picture photo path fname imagefile", "s name path"))
    return Heading::file;
  if (is_of("id index idx row sample number no nr name image img file", "id index idx number"))
    return Heading::id;
  return Heading::other;
}

}  // namespace skerry
