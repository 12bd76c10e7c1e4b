#include "tools/devices/ssh/manifest.h"

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "tools/data/files/listing.h"

namespace skerry::ssh {

namespace fs = std::filesystem;

fs::path Manifest::follow(const fs::path& path) { return follow(fs::current_path(), path); }

fs::path Manifest::follow(fs::path from, const fs::path& path) {
  for (const fs::path& part : path) {
    if (part.empty() || part == ".") continue;
    const fs::path next = part == ".." ? from.parent_path() : from / part;
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(next, missing);
    // A link is entered before it is followed, so that a loop of them ends.
    if (fs::is_symlink(status) && links.try_emplace(next, next).second)
      links[next] = follow(from, fs::read_symlink(next, missing));
    if (fs::is_directory(status)) folders.insert(next);
    from = fs::is_symlink(status) ? links[next] : next;
  }
  return from;
}

void Manifest::add(const fs::path& path) {
  std::error_code missing;
  require(!fs::is_other(path, missing),
          "'{}' is no plain file, and so cannot be sent to a board; save it first", path.string());
  add_place(follow(path));
}

void Manifest::add_place(const fs::path& place) {
  check_interrupt();
  std::error_code missing;
  if (fs::is_regular_file(place, missing)) files.insert(place);
  if (!fs::is_directory(place, missing) || !listed_.insert(place).second) return;
  for (const std::string& entry : folder_entries(place)) add_place(follow(place, base_name(entry)));
}

}  // namespace skerry::ssh
