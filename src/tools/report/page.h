#pragma once

// A page and its parts. Drawings of graphs are in diagram.h, and charts in charts/.

#include <filesystem>
#include <optional>
#include <vector>

#include "tools/report/markup.h"
#include "tools/report/table.h"

namespace skerry {

struct Figure {
  std::string title;
  std::string value;
  std::string detail;
};

/// A row of large numbers, the most important first.
Markup figures(const std::vector<Figure>& figures);

Markup note(std::string_view text, Tone tone = Tone::plain);

/// Side by side where there is room.
Markup beside(const Markup& left, const Markup& right);

/// A horizontal bar that fills that fraction of the available width.
Markup bar(double fraction);

struct TableExtras {
  std::string bars_after;    ///< The title of the column that `bars` illustrate
  std::vector<double> bars;  ///< One for each row, from the first on. The largest fills the column
  std::string anchor;        ///< If set, links can lead to each row, by `row_id`
};

/// A table as HTML. One without a heading is styled as a list of facts.
Markup html_table(const Table& table, const TableExtras& extras = {});

std::string row_id(std::string_view anchor, std::size_t row);

/// One HTML page that needs no other file, no network and no script.
class Page {
 public:
  /// A graph that could not be drawn, for a file beside the page.
  struct UndrawnGraph {
    std::string source;  ///< In Graphviz's language
    std::string reason;  ///< For the user; it names the file
  };
  std::optional<UndrawnGraph> undrawn_graph;

  explicit Page(std::filesystem::path path) : path_(std::move(path)) {}

  /// `kind` is a word such as "Benchmark". Only the last part of the path `subject` is shown.
  void set_title(std::string_view kind, const std::filesystem::path& subject);

  void add(const Markup& part) { body_ += part; }

  void add_note(std::string_view text, Tone tone = Tone::plain) { add(note(text, tone)); }

  /// Starts a section, with a note if there is a `remark`, and lists it at the top of the page.
  void add_heading(std::string_view title, std::string_view remark = "");

  const std::filesystem::path& path() const { return path_; }
  std::string html() const;

 private:
  std::filesystem::path path_;
  std::string kind_;
  std::string subject_;
  Markup contents_;
  Markup body_;
  int sections_ = 0;
};

/// Where the Graphviz source goes if the page cannot show its graph.
std::filesystem::path graph_file(const std::filesystem::path& page);

/// The CSS for every part of a page.
const char* page_style();

}  // namespace skerry
