
#include "tools/commands/common/options.h"
#include "tools/data/files/listing.h"
#include "tools/devices/ssh/agent.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// Where the path starts in a PATH or NAME=PATH. Names may hold '=' too.
std::size_t path_start(const std::string& argument, bool (*exists)(const std::string&)) {
  for (std::size_t at = argument.find('='); at != argument.npos; at = argument.find('=', at + 1)) {
    if (at + 1 < argument.size() && exists(argument.substr(at + 1))) return at + 1;
  }
  return 0;
}

fs::path relocated(fs::path path) {
  relocate(path);
  return path;
}

std::string relocated_samples(const std::string& argument) {
  const auto exists = [](const std::string& path) { return names_source(relocated(path)); };
  const std::size_t start = path_start(argument, exists);
  if (start == 0 || (argument[0] == '/' && exists(argument))) return relocated(argument);
  return argument.substr(0, start) + relocated(argument.substr(start)).native();
}

std::span<DataPath> data_of(const Field& field) {
  return field.data ? field.data() : std::span<DataPath>();
}

}  // namespace

Paths paths_read(const Schema& schema) {
  Paths paths;
  for (const Option& option : schema.options) {
    const Field& field = option.field;
    if (field.kind == Field::Kind::input_file && !field.path->empty()) {
      const Paths own = option.files ? option.files() : Paths{*field.path};
      paths.insert(paths.end(), own.begin(), own.end());
    }
    for (const DataPath& data : data_of(field)) {
      if (data.is_array()) continue;
      paths.emplace_back(data.text);
      if (field.kind == Field::Kind::samples)
        paths.emplace_back(data.text.substr(path_start(data.text, names_source)));
    }
  }
  std::erase(paths, fs::path());
  for (fs::path& path : paths) path = source_at(path).path;
  return paths;
}

void relocate(fs::path& path) {
  const fs::path root = fs::read_symlink(ssh::mirror_root);
  const fs::path whole = "/" / fs::current_path().lexically_relative(root) / path;
  // Unlike the real root, the mirror's has a parent.
  if (whole.relative_path().lexically_normal().native().starts_with("../"))
    path = whole.lexically_normal();
  if (path.is_absolute()) path = std::string(ssh::mirror_root) + path.native();
}

void relocate_paths(const Schema& schema) {
  for (const Option& option : schema.options) {
    const Field& field = option.field;
    if (field.path != nullptr) relocate(*field.path);
    for (DataPath& data : data_of(field)) {
      data.text = field.kind == Field::Kind::samples ? relocated_samples(data.text)
                                                     : relocated(data.text).native();
    }
  }
}

}  // namespace skerry
