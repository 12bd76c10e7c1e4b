#include "tools/data/truth/from_text.h"

#include <algorithm>

#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/text/decode.h"
#include "tools/data/truth/class_columns.h"

namespace skerry {
namespace {

/// Gives each class a line of its own, if they are all in one line or in a list such as "[2, 0,
/// 1]".
void unfold_list(std::string& text) {
  const std::string_view whole = trimmed(text);
  const bool is_list = whole.starts_with('[') && whole.find(']') == whole.size() - 1;
  Lines lines(text);
  const std::optional<Line> first = lines.next_of_table();
  if (!first || (!is_list && lines.next_of_table())) return;
  const std::size_t at = text.find_first_of("\t;,|");
  const char separator = at == text.npos ? ' ' : text[at];
  if (heading_of(first->text.substr(0, first->text.find(separator)).substr(0, 80)) > Heading::other)
    return;
  std::ranges::replace_if(
      text, [&](char c) { return c == separator || c == '[' || c == ']'; }, '\n');
}

}  // namespace

std::optional<Index> hot_class(std::span<const double> row) {
  const auto one = std::ranges::find(row, 1.0);
  if (one == row.end() || std::ranges::count(row, 0.0) + 1 != std::ssize(row)) return {};
  return one - row.begin();
}

std::vector<Index> parse_truth_text(ByteSpan bytes, const Dataset& data, const Labels& labels) {
  reject_placeholder(bytes);
  std::string text = decode_text(bytes);
  if (auto classes = classes_by_file(text, data, labels)) return *std::move(classes);
  if (data.size() > 1) unfold_list(text);
  return classes_in_order(text, data, labels);
}

}  // namespace skerry
