#pragma once

// The files that a command's options name: to keep its outputs off them, and to send them to a
// board.

#include "tools/commands/files/input_files.h"
#include "tools/options/schema.h"

namespace skerry {

/// The files and folders that the options name for reading.
Paths paths_read(const Schema& schema);

/// What the command may read. The result refers to `options`.
template <class Options>
  requires requires(Options options) { schema_of(options); }
InputFiles files_read(const Options& options) {
  const auto list = [&options] {
    Options copy = options;  // A schema can set what it refers to
    return paths_read(schema_of(copy));
  };
  return InputFiles(list, options.model);
}

/// On a board: makes the paths lead into the mirror of the client's files.
void relocate(std::filesystem::path& path);
void relocate_paths(const Schema& schema);

}  // namespace skerry
