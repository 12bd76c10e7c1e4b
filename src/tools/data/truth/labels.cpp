#include "tools/data/truth/labels.h"

#include <algorithm>

#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/text/decode.h"

namespace skerry {
namespace {

std::string loosened(std::string_view name) {
  std::string text = folded(name);
  std::ranges::replace(text, '_', ' ');
  return text;
}

/// Lines may start with a bracket too, as "[PAD]" does, and a Python dict is read as lines.
bool looks_like_json(std::string_view text) {
  for (const std::string_view start : {"// ", "/* ", "/**", "```json"}) {
    if (text.starts_with(start)) return true;
  }
  if (!text.starts_with('[') && !text.starts_with('{')) return false;
  const std::string_view next = trimmed(text.substr(1));
  return next.empty() || std::string_view("\"[]{}").find(next[0]) != std::string_view::npos ||
         (text[0] == '[' && next[0] >= '0' && next[0] <= '9');
}

}  // namespace

Labels::Labels(const ClassNames& classes) {
  for (const auto& names : classes) {
    for (const std::string& name : names) {
      exact_.emplace(name, size());
      loose_.emplace(loosened(name), size());
      // ImageNet's labels list synonyms: "tench, Tinca tinca".
      for (const auto synonym : split(name, ",")) loose_.emplace(loosened(synonym), size());
    }
    names_.push_back(names.empty() ? "" : names.back());
  }
}

std::string Labels::name(Index index) const {
  const bool named = index >= 0 && index < size() && !names_[index].empty();
  return named ? names_[index] : std::to_string(index);
}

std::vector<Index> Labels::classes_named(std::string_view name) const {
  auto [first, last] = exact_.equal_range(name);
  if (first == last && !empty()) std::tie(first, last) = loose_.equal_range(loosened(name));
  std::vector<Index> classes;
  for (; first != last; ++first) {
    if (classes.empty() || classes.back() != first->second) classes.push_back(first->second);
  }
  return classes;
}

std::optional<Index> Labels::find(std::string_view name) const {
  const std::vector<Index> classes = classes_named(name);
  if (classes.size() > 1) {
    fail("the label '{}' names both class {} and class {}; give the class by its number", name,
         classes[0], classes[1]);
  }
  return classes.empty() ? std::nullopt : std::optional(classes[0]);
}

void put_class(ClassNames& classes, Index index, std::vector<std::string> names) {
  require(index >= 0 && index < max_classes, "it names class {}, but classes go from 0 to {}",
          index, max_classes - 1);
  if (index >= std::ssize(classes)) classes.resize(index + 1);
  require(classes[index].empty() || classes[index] == names, "it names class {} twice", index);
  classes[index] = std::move(names);
}

Labels parse_labels(ByteSpan bytes) {
  reject_placeholder(bytes);
  const std::string text = decode_text(bytes);
  const ClassNames classes =
      looks_like_json(trimmed(text)) ? labels_from_json(text) : labels_from_lines(text);
  require(!classes.empty(), "it holds no labels; give one a line, or a JSON list");
  return Labels(classes);
}

Labels read_labels(const std::filesystem::path& path) {
  if (path.empty()) return {};
  const Blob file = Blob::map(path);
  return in_file(path.native(), [&] { return parse_labels(file.bytes()); });
}

}  // namespace skerry
