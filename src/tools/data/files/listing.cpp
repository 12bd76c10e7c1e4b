#include "tools/data/files/listing.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/data/files/data_file.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Removes the digits that start `text`, and returns them without leading zeros.
std::string_view take_digits(std::string_view& text) {
  std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

bool is_junk(std::string_view name) {
  constexpr std::string_view junk[] = {
      "thumbs.db", "ehthumbs.db",  "desktop.ini", "__macosx", "__pycache__",
      "@eadir",    "$recycle.bin", "lost+found",  "icon\r",   "system volume information"};
  return name.starts_with('.') || name.ends_with('~') || name.ends_with(":Zone.Identifier") ||
         std::ranges::count(junk, lowercase(name)) > 0;
}

bool is_data(const std::string& path) {
  if (has_data_ending(path)) return true;
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  // Office documents are zip archives too, so only arrays and images go by their contents.
  const FileKind kind = kind_of(path, Blob::map(path).bytes());
  return kind == FileKind::image || kind == FileKind::npy;
}

struct Walk {
  std::vector<SampleSource> sources;
  std::set<fs::path> ancestors;
  std::size_t skipped = 0;
  std::string first_skipped;

  void visit(const std::string& folder, const std::string& class_folder) {
    std::error_code error;
    const auto [here, fresh] = ancestors.insert(fs::canonical(folder, error));
    if (!fresh) return;  // A link that leads back up
    for (std::string& path : folder_entries(folder)) {
      check_interrupt();
      if (fs::is_directory(path, error)) {
        visit(path, class_folder.empty() ? std::string(base_name(path)) : class_folder);
      } else if (is_data(path)) {
        sources.push_back({std::move(path), class_folder});
      } else if (skipped++ == 0) {
        first_skipped = path;
      }
    }
    ancestors.erase(here);
  }
};

}  // namespace

SampleSource source_at(const std::string& path) {
  constexpr std::string_view mark = ".npz:";
  const std::size_t at = lowercase(path).rfind(mark);
  if (at == path.npos || at + mark.size() == path.size() || is_there(path)) return {path};
  return {.path = path.substr(0, at + mark.size() - 1),
          .key = path.substr(at + mark.size()),
          .is_chosen = true};
}

bool names_source(const std::string& path) { return is_there(source_at(path).path); }

bool natural_less(std::string_view a, std::string_view b) {
  std::string_view x = a;
  std::string_view y = b;
  while (!x.empty() && !y.empty()) {
    if (is_digit(x[0]) && is_digit(y[0])) {
      const std::string_view m = take_digits(x);
      const std::string_view n = take_digits(y);
      if (m != n) return m.size() == n.size() ? m < n : m.size() < n.size();
    } else if (x[0] != y[0]) {
      return x < y;
    } else {
      x.remove_prefix(1);
      y.remove_prefix(1);
    }
  }
  return x.empty() && y.empty() ? a < b : x.empty();
}

std::vector<std::string> folder_entries(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string& path = entry->path().native();
    if (!is_junk(base_name(path))) paths.push_back(path);
  }
  require(!error, "cannot read the folder '{}': {}", folder, error.message());
  std::ranges::sort(paths, natural_less);
  return paths;
}

std::vector<SampleSource> list_sources(const DataPath& given, std::vector<std::string>& notes) {
  const std::string& path = given.text;
  if (given.is_array()) return {{.path = path, .array = given.array}};
  std::error_code error;
  const SampleSource source = source_at(path);
  require(fs::status(source.path, error).type() != fs::file_type::not_found,
          "'{}' does not exist; check the path", source.path);
  if (!fs::is_directory(path, error)) return {source};

  Walk walk;
  walk.visit(path, "");
  require(!walk.sources.empty(),
          "the folder '{}' holds no data: no .npy, .npz, .pb, .bin, .raw, IDX, JPEG, PNG or BMP "
          "file{}",
          path, walk.skipped > 0 ? format(", only others such as '{}'", walk.first_skipped) : "");
  if (walk.skipped > 0) {
    notes.push_back(format("skipped '{}'{}: not a kind of file that Skerry reads",
                           walk.first_skipped,
                           walk.skipped > 1 ? format(" and {} more", walk.skipped - 1) : ""));
  }
  return std::move(walk.sources);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view stem_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.substr(0, name.rfind('.'));
}

}  // namespace skerry
