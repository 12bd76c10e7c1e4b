#pragma once

#include <string>

#include "tools/data/arrays/array.h"

namespace skerry {

enum class FileKind { unknown, image, npy, npz, idx, gzip, proto, raw };

/// What a file's name suggests.
FileKind kind_by_name(std::string_view path);

/// Whether a name ends as that of a data file does.
inline bool has_data_ending(std::string_view name) {
  return kind_by_name(name) != FileKind::unknown;
}

/// The kind of a file by its first bytes. Raw and `.pb` files have no signature, so for those the
/// name decides.
FileKind kind_of(std::string_view path, ByteSpan bytes);

/// The names of the arrays in a `.npz` file.
std::vector<std::string> npz_keys(const Blob& file);

struct FileArray {
  Array array;
  bool from_idx = false;
};

/// Opens a file of any kind but an image or raw. Of a `.npz` file it takes the array `chosen`.
/// Without a choice, it takes the only array, or else the one named `usual`.
FileArray open_array(const Blob& file, FileKind kind, const std::string& usual,
                     const std::string& chosen = {});

/// Throws if the file is empty, or is what a failed download leaves: a Git LFS pointer or a web
/// page.
void reject_placeholder(ByteSpan bytes);

/// Calls `f`, and puts the file's name before any error.
template <class F>
auto in_file(std::string_view path, const F& f) {
  try {
    return f();
  } catch (const Error& error) {
    fail("'{}': {}", path, error.what());
  }
}

}  // namespace skerry
