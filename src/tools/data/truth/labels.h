#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

inline constexpr Index max_classes = 1 << 22;

/// For each class, the names that it goes by.
using ClassNames = std::vector<std::vector<std::string>>;

/// The names of a classifier's classes.
class Labels {
 public:
  Labels() = default;

  /// The last of a class's names is the one to show.
  explicit Labels(const ClassNames& classes);

  Index size() const { return std::ssize(names_); }
  bool empty() const { return names_.empty(); }

  /// The name of a class, or its number if it has none.
  std::string name(Index index) const;

  /// The classes of that name, if need be in another letter case or with `_` for a space.
  std::vector<Index> classes_named(std::string_view name) const;

  /// The same, but throws if there are several.
  std::optional<Index> find(std::string_view name) const;

 private:
  std::vector<std::string> names_;
  std::multimap<std::string, Index, std::less<>> exact_;
  std::multimap<std::string, Index, std::less<>> loose_;
};

/// Reads a JSON list, a JSON object by index, a Hugging Face `config.json`, or one label a line.
/// An empty path gives none.
Labels read_labels(const std::filesystem::path& path);
Labels parse_labels(std::span<const std::byte> bytes);

/// Those that a model carries in its metadata, or none.
Labels labels_in(const std::map<std::string, std::string>& metadata);

/// Records `labels` in a model's metadata, in place of any earlier ones.
void write_metadata(const Labels& labels, std::map<std::string, std::string>& metadata);

/// Throws if the index is out of range, or the class has other names already.
void put_class(ClassNames& classes, Index index, std::vector<std::string> names);

ClassNames labels_from_json(const std::string& text);
ClassNames labels_from_lines(std::string_view text);

}  // namespace skerry
