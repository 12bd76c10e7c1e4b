#pragma once

// Lines and rows are read one at a time, since a table may have millions.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/shape.h"
#include "core/base/text.h"

struct csv_parser;

namespace skerry {

/// The separators that tables are saved with, the least ambiguous first. A space stands for any run
/// of spaces and tabs.
inline constexpr std::string_view separators = "\t;,|: ";

/// A title and a header may stand above a table.
inline constexpr Index max_lines_above = 8;

struct Line {
  Index number = 0;  ///< From 1, as an editor counts
  std::string_view text;
};

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  std::optional<Line> next();

  /// The next that is not blank, nor a `# comment`, nor Excel's `sep=;`.
  std::optional<Line> next_of_text();

  /// The same, passing over rows that are only separators too.
  std::optional<Line> next_of_table();

 private:
  std::string_view rest_;
  Index number_ = 0;
};

using Cells = std::vector<std::string>;

struct Row {
  /// The row's first line. It may have more, since a quoted cell may hold line breaks.
  Line line;
  Cells cells;  ///< Trimmed and unquoted. Empty cells at the end are dropped

  std::string_view cell(std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

/// A row has no end: a quote is never closed, or there are millions of cells.
struct RowError : Error {
  using Error::Error;
};

class Rows {
 public:
  Rows(std::string_view text, char separator);

  /// The next row that starts below line `above`, or null after the last. The row lasts until the
  /// next call. Throws `RowError`.
  const Row* next(Index above = 0);

 private:
  void parse(std::string_view text);

  Lines lines_;
  char separator_;
  std::shared_ptr<csv_parser> parser_;
  Row row_;
  bool is_row_whole_ = false;
};

/// `text` trimmed, and without the quotes around it.
std::string unquoted(std::string_view text);

/// What the heading of a column says that it holds.
enum class Heading {
  none,
  other,
  id,     ///< Such as "id" or "index"
  file,   ///< Such as "filename" or "image"
  label,  ///< Such as "label" or "Class ID"
};

Heading heading_of(std::string_view cell);

/// Whether a cell is a heading that says what its column holds.
inline bool is_heading(std::string_view cell) { return heading_of(cell) > Heading::other; }
inline bool is_whole(std::string_view cell) { return parse_whole(cell).has_value(); }

/// A heading in lower case, without spaces and the like: "classid" for "Class ID".
std::string heading_word(std::string_view cell);

}  // namespace skerry
