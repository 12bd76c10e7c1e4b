// A truth table whose rows name the data's files. One pass for each separator finds the column of
// names, and a last one reads the classes. Only what concerns the data's own files is kept.

#include <algorithm>
#include <bitset>
#include <unordered_set>

#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/truth/class_columns.h"
#include "tools/data/truth/file_index.h"

namespace skerry {
namespace {

constexpr std::size_t max_columns = 64;

/// Longer than a path and a label. Trying each space in a line takes the square of its length.
constexpr std::size_t max_spaced_line = 8192;

/// Reads the rows below the header. If spaces separate the cells, a file name or a label may
/// contain spaces too. The line is then split where one side names a file of the data.
class Body {
 public:
  Body(std::string_view text, char separator, const Row& header, const FileIndex& index)
      : rows_(text, separator), is_spaced_(separator == ' '), header_(header), index_(index) {}

  const Row* next() {
    const Row* row = rows_.next(header_.line.number);
    if (row == nullptr || !is_spaced_ || row->cells.size() <= 2 ||
        row->cells.size() > max_columns ||
        (header_.cells.size() > 2 && header_.cells.size() == row->cells.size()))
      return row;
    const std::string_view line = trimmed(row->line.text);
    if (line.size() > max_spaced_line) return row;
    for (const bool name_first : {true, false}) {
      for (std::size_t at = line.size(); at-- > 1;) {
        if ((line[at] != ' ' && line[at] != '\t') || line[at - 1] == ' ') continue;
        pair_ = {row->line, {unquoted(line.substr(0, at)), unquoted(line.substr(at))}};
        if (!index_.find(pair_.cells[name_first ? 0 : 1]).empty()) return &pair_;
      }
    }
    return row;
  }

 private:
  Rows rows_;
  bool is_spaced_;
  const Row& header_;
  const FileIndex& index_;
  Row pair_;
};

/// The evidence that a column holds the file names, from weakest to strongest.
enum class Evidence {
  none,
  row_numbers,  ///< It has no heading in a header, and matches most files
  bare_names,   ///< It matches most files. A few would be chance: a class "1" and a file "1.png"
  other_files,  ///< It holds the names of files, though none of the data's
  id_heading,
  file_heading,
  full_names,  ///< It matches with the extension
};

struct Column {
  char separator = 0;
  std::size_t place = 0;
  Row header;
  Evidence evidence = Evidence::none;

  std::unordered_set<std::size_t> files;  ///< That it names
  Index matches = 0;
  Index full_matches = 0;
  Index file_names = 0;  ///< Cells that have the extension of a data file
  std::size_t hash = 0;  ///< Of all cells

  // Taken from the rows in which the column matches a file, or from the table's first rows if none
  // does.
  Row first;
  Row above_first;
  std::bitset<max_columns> filled;

  auto score() const {
    return std::tuple(evidence, full_matches, files.size(), matches <= std::ssize(files));
  }
};

Evidence evidence_for(const Column& column, Index rows, const FileIndex& index) {
  const Heading heading = heading_of(column.header.cell(column.place));
  const bool matches_most = index.has_a_file_a_sample() && heading != Heading::label &&
                            column.files.size() * 2 > index.files().size();
  if (column.full_matches > 0) return Evidence::full_names;
  if (heading == Heading::file && column.matches > 0) return Evidence::file_heading;
  if (heading == Heading::id && matches_most) return Evidence::id_heading;
  if (heading == Heading::file || column.file_names * 2 > rows) return Evidence::other_files;
  if (!matches_most) return Evidence::none;
  return heading == Heading::none && !column.header.cells.empty() ? Evidence::row_numbers
                                                                  : Evidence::bare_names;
}

void add_row(Column& column, const Row& row, const Row& above, const FileIndex& index) {
  const std::string_view cell = row.cell(column.place);
  const bool is_file_name = has_data_ending(cell);
  const std::vector<std::size_t> files = index.find(cell);
  const bool is_first = column.matches == 0 && (!files.empty() || column.first.cells.empty());
  if (is_first) column.first = row;
  if (column.matches == 0 && column.file_names == 0) column.above_first = above;
  column.file_names += is_file_name ? 1 : 0;
  column.hash = column.hash * 31 + std::hash<std::string_view>()(cell);
  if (files.empty()) return;
  column.files.insert(files.begin(), files.end());
  ++column.matches;
  column.full_matches += is_file_name ? 1 : 0;
  for (std::size_t c = 0; c < std::min(row.cells.size(), max_columns); ++c) {
    if (!row.cells[c].empty()) column.filled.set(c);
  }
}

/// The columns that `separator` gives, the likeliest to hold names first.
std::vector<Column> survey(std::string_view text, char separator, const FileIndex& index,
                           const Labels& labels) {
  std::vector<Column> columns;
  Index rows = 0;
  try {
    const Row header = find_header(text, separator, labels);
    Body body(text, separator, header, index);
    Row above;
    while (const Row* row = body.next()) {
      const std::size_t width =
          row->cells.size() > 1 ? std::min(row->cells.size(), max_columns) : 0;
      while (columns.size() < width) columns.push_back({separator, columns.size(), header});
      for (std::size_t c = 0; c < width; ++c) add_row(columns[c], *row, above, index);
      above = ++rows <= max_lines_above ? *row : Row();
    }
  } catch (const RowError&) {  // NOLINT(bugprone-empty-catch)
    // A wrong separator can unbalance the quotes. If the separator is right, the last pass reports
    // the error.
  }
  for (Column& column : columns) column.evidence = evidence_for(column, rows, index);
  std::ranges::sort(columns, [](const Column& a, const Column& b) {
    return std::pair(b.score(), a.place) < std::pair(a.score(), b.place);
  });
  return columns;
}

/// The line of the table that suits a file best.
struct FileTruth {
  FileIndex::Agreement agreement = FileIndex::Agreement::none;
  Index line = 0;
  std::string cell;
  Index conflicting_line = 0;  ///< One that suits as well, and has another class
};

class Reader {
 public:
  Reader(const Column& names, const FileIndex& index, const Dataset& data, const Labels& labels)
      : names_(names),
        index_(index),
        data_(data),
        labels_(labels),
        columns_(find_columns()),
        classes_(labels, names.header.cell(columns_[0])),
        entries_(index.files().size()) {}

  std::vector<Index> read(std::string_view text) {
    Body body(text, names_.separator, names_.header, index_);
    while (const Row* row = body.next()) add(*row);
    // A folder of another name is taken for the data's folder only if the table lists exactly these
    // files.
    if (names_own_folder_ || rows_ != std::ssize(entries_)) {
      for (FileTruth& entry : entries_) {
        if (entry.agreement == FileIndex::Agreement::renamed) entry = {};
      }
    }
    check_all_listed();
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      require(entries_[i].conflicting_line == 0,
              "lines {} and {} give '{}' different classes; remove one", entries_[i].line,
              entries_[i].conflicting_line, path_of(i));
      classes_.add(entries_[i].cell, entries_[i].line);
    }
    const std::vector<Index> by_file = std::move(classes_).finish();
    std::vector<Index> by_sample(data_.size());
    for (std::size_t i = 0; i < by_file.size(); ++i)
      std::fill_n(by_sample.begin() + index_.files()[i].first, index_.files()[i].count, by_file[i]);
    return by_sample;
  }

 private:
  std::string path_of(std::size_t file) const {
    return data_.file(index_.files()[file].first).string();
  }

  std::vector<std::size_t> find_columns() const {
    std::vector<std::size_t> columns;
    for (std::size_t c = 0; c < max_columns; ++c) {
      if (c != names_.place && names_.filled[c]) columns.push_back(c);
    }
    const Row& header = names_.header.cells.empty() ? names_.above_first : names_.header;
    // R leaves out the heading of its row numbers, so that each stands over the wrong column.
    const bool is_shifted = header.cells.size() < names_.first.cells.size() &&
                            heading_of(header.cell(names_.place)) != Heading::file &&
                            heading_of(header.cell(names_.place)) != Heading::id;
    return class_columns(std::move(columns), is_shifted ? Row() : header, names_.first);
  }

  void add(const Row& row) {
    const std::string_view name = row.cell(names_.place);
    const FileIndex::Match match = index_.match(name);
    rows_ += match.is_namesake || has_data_ending(name) ? 1 : 0;
    names_own_folder_ |= match.names_own_folder;
    if (match.is_namesake && match.agreement <= FileIndex::Agreement::renamed &&
        misplaced_.line.number == 0)
      misplaced_ = row;
    for (const std::size_t i : match.files) {
      if (index_.files()[i].path != index_.files()[match.files[0]].path) {
        fail("line {}: '{}' could be '{}' or '{}'; give more of its path", row.line.number, name,
             path_of(match.files[0]), path_of(i));
      }
      FileTruth& entry = entries_[i];
      const std::string_view cell = class_cell(row, columns_, labels_);
      if (match.agreement > entry.agreement) {
        entry = {match.agreement, row.line.number, std::string(cell)};
      } else if (match.agreement == entry.agreement && entry.conflicting_line == 0 &&
                 cell != entry.cell && classes_.find(cell) != classes_.find(entry.cell)) {
        entry.conflicting_line = row.line.number;
      }
    }
  }

  void check_all_listed() const {
    const auto missing = std::ranges::count(entries_, 0, &FileTruth::line);
    if (missing == 0) return;
    const auto first = std::ranges::find(entries_, 0, &FileTruth::line) - entries_.begin();
    fail("it has no line for '{}'{}; {}", path_of(first),
         missing > 1 ? format(" and {} more", missing - 1) : "",
         missing < std::ssize(entries_) || misplaced_.cells.empty()
             ? "add the class of every file"
             : format("'{}' in line {} is in another folder. Give the table of this data; or, if "
                      "these are the same files, remove the folders from its names",
                      misplaced_.cell(names_.place), misplaced_.line.number));
  }

  const Column& names_;
  const FileIndex& index_;
  const Dataset& data_;
  const Labels& labels_;
  std::vector<std::size_t> columns_;
  ClassCells classes_;
  std::vector<FileTruth> entries_;  ///< By file
  Index rows_ = 0;                  ///< That name any file
  bool names_own_folder_ = false;
  Row misplaced_;  ///< The first row with the name of one of the files, but in another folder
};

}  // namespace

std::optional<std::vector<Index>> classes_by_file(std::string_view text, const Dataset& data,
                                                  const Labels& labels) {
  if (text.find_first_of(separators) == text.npos) return {};
  const FileIndex index(data);
  std::vector<Column> best;
  for (const char separator : separators) {
    if (text.find(separator) == text.npos) continue;
    std::vector<Column> columns = survey(text, separator, index, labels);
    if (columns.empty() || columns[0].evidence == Evidence::none) continue;
    if (best.empty() || columns[0].score() > best[0].score()) best = std::move(columns);
    if (best[0].full_matches > 0 && best[0].files.size() == index.files().size()) break;
  }
  if (best.empty()) return {};
  const Column& names = best[0];
  if (names.matches == 0) names_no_file(data, names.first.line);
  require(names.full_matches > 0 || names.score() != best[1].score() || names.hash == best[1].hash,
          "it is ambiguous: columns {} and {} could each name the files; add a header such as "
          "'file,label'",
          names.place + 1, best[1].place + 1);
  return Reader(names, index, data, labels).read(text);
}

}  // namespace skerry
