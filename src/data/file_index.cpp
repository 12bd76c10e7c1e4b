#include "data/file_index.h"

#include <algorithm>
#include <set>

#include "data/listing.h"
#include "formats/unicode.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// `path` from its next folder on; empty after the last.
std::string_view shortened(std::string_view path) {
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(slash + 1);
}

}  // namespace

FileIndex::FileIndex(const Dataset& data) {
  std::error_code error;
  const fs::path here = fs::current_path(error);
  fs::path last;
  for (Index sample = 0; sample < data.size(); ++sample) {
    if (fs::path path = data.file(sample); files_.empty() || path.native() != last.native()) {
      files_.push_back({(here / path).lexically_normal().relative_path().string(), sample});
      last = std::move(path);
    }
    ++files_.back().count;
  }
  std::set<std::string> stems;
  for (const File& file : files_) by_folder_ |= !stems.insert(folded(stem_of(file.path))).second;

  for (std::size_t i = 0; i < files_.size(); ++i) {
    const std::string path = folded(files_[i].path);
    const std::size_t extension = base_name(path).size() - stem_of(path).size();
    // Folders matter only where they tell two files apart.
    for (auto end = by_folder_ ? std::string_view(path) : base_name(path); !end.empty();
         end = shortened(end)) {
      by_ending_[std::string(end)].push_back(i);
      if (extension > 0)
        by_ending_[std::string(end.substr(0, end.size() - extension))].push_back(i);
    }
  }
}

std::vector<std::size_t> FileIndex::find(std::string_view name) const {
  constexpr std::size_t max_path_size = 4096;
  if (name.size() > max_path_size) return {};
  std::string path(name);
  std::ranges::replace(path, '\\', '/');
  const std::string lower = folded(path);
  for (std::string_view end = lower; !end.empty(); end = shortened(end)) {
    const auto found = by_ending_.find(std::string(end));
    if (found == by_ending_.end()) continue;
    if (found->second.size() == 1) return found->second;
    // A few are enough to show that the name is ambiguous.
    constexpr std::size_t max_compared = 8;
    std::vector<std::size_t> all(
        found->second.begin(),
        found->second.begin() + std::min(found->second.size(), max_compared));
    std::vector<std::size_t> exact = all;
    std::erase_if(exact,
                  [&](std::size_t i) { return base_name(files_[i].path) != base_name(path); });
    return exact.empty() ? all : exact;
  }
  return {};
}

}  // namespace skerry
