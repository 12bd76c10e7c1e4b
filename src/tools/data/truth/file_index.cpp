#include "tools/data/truth/file_index.h"

#include <algorithm>
#include <set>

#include "core/base/prefer.h"
#include "core/base/text.h"
#include "tools/data/files/listing.h"
#include "tools/data/text/decode.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// `path` from its next folder on; empty after the last.
std::string_view shortened(std::string_view path) {
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(slash + 1);
}

using Folders = std::vector<std::string_view>;

/// Those of a path, the nearest first.
Folders folders_of(std::string_view path) {
  Folders folders = split(path.substr(0, path.size() - base_name(path).size()), "/");
  std::erase_if(folders, [](std::string_view folder) { return folder == "." || folder == ".."; });
  std::ranges::reverse(folders);
  return folders;
}

std::size_t count_shared(const Folders& a, const Folders& b) {
  const auto same = [](std::string_view x, std::string_view y) { return folded(x) == folded(y); };
  return std::ranges::mismatch(a, b, same).in1 - a.begin();
}

/// The split ("train", "val" or "test") that the nearest folders name, as "train2017" and
/// "val_images" do. Empty if they name none.
std::string_view part_named(std::span<const std::string_view> folders) {
  for (const std::string_view folder : folders.first(std::min<std::size_t>(folders.size(), 3))) {
    std::string word = folded(folder);
    std::erase_if(word, [](char c) { return c < 'a' || c > 'z'; });
    for (const std::string_view part : {"train", "val", "test"}) {
      for (const char* ending : {"", "ing", "id", "idation", "set", "data", "images", "imgs"}) {
        if (word == std::string(part) + ending) return part;
      }
    }
  }
  return {};
}

}  // namespace

FileIndex::FileIndex(const Dataset& data) : samples_(data.size()) {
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
  root_ = files_.empty() ? "" : files_[0].path;
  for (const File& file : files_)
    root_.erase(std::ranges::mismatch(root_, file.path).in1, root_.end());
  root_.resize(root_.size() - base_name(root_).size());
  real_root_ = fs::canonical("/" + root_, error).string() + "/";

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
    // "0.png" is the one in the data's own folder, if there is one.
    if (const auto own = by_ending_.find(folded(root_) + std::string(end));
        by_folder_ && own != by_ending_.end() && own->second.size() == 1 &&
        (end == lower || lower == "./" + std::string(end)))
      return own->second;
    // A few are enough to show that the name is ambiguous.
    constexpr std::size_t max_compared = 8;
    const auto first = found->second.begin();
    std::vector<std::size_t> files(first, first + std::min(found->second.size(), max_compared));
    prefer(files, [&](std::size_t i) { return base_name(files_[i].path) == base_name(path); });
    return files;
  }
  return {};
}

FileIndex::Match FileIndex::compare(const std::string& name, std::size_t file) const {
  const std::string& path = files_[file].path;
  const std::string real_path = real_root_ + path.substr(root_.size());
  const Folders given = folders_of(name);
  const Folders own = folders_of(path);
  const std::size_t shared = count_shared(given, own);
  const bool names_own_folder = shared > own.size() - folders_of(root_).size();
  if (shared == given.size() || count_shared(given, folders_of(real_path)) == given.size())
    return {.agreement = Agreement::whole, .names_own_folder = names_own_folder};

  // The data may have moved since the table was written. The name refers to other data if it names
  // another split, or if it names another file that exists, either at that path or next to the
  // folder that differs.
  const bool is_absolute = name.starts_with('/') || name.substr(1, 2) == ":/";
  if (shared == 0 && !is_absolute) return {};
  const std::string_view part = part_named(std::span(given).subspan(shared));
  const std::string_view own_part = part_named(std::span(own).subspan(shared));
  if (!part.empty() && !own_part.empty() && part != own_part) return {};
  const std::size_t above = shared < own.size() ? own[shared].data() - path.data() : 0;
  const std::string beside =
      "/" + path.substr(0, above) + name.substr(given[shared].data() - name.data());
  for (const fs::path other : {name, beside}) {
    std::error_code error;
    if (fs::exists(other, error))
      return fs::equivalent(other, "/" + path, error) ? Match{{}, Agreement::whole} : Match();
  }
  return {.agreement = names_own_folder ? Agreement::moved : Agreement::renamed,
          .names_own_folder = names_own_folder};
}

FileIndex::Match FileIndex::match(std::string_view name) const {
  const std::vector<std::size_t> namesakes = find(name);
  if (namesakes.empty()) return {};
  std::string path(name);
  std::ranges::replace(path, '\\', '/');
  Match best;
  for (const std::size_t file : namesakes) {
    const Match one = compare(path, file);
    if (one.agreement > best.agreement) best = one;
    if (one.agreement == best.agreement && one.agreement != Agreement::none)
      best.files.push_back(file);
  }
  if (best.agreement == Agreement::renamed && best.files.size() > 1) best = {};
  best.is_namesake = true;
  return best;
}

}  // namespace skerry
