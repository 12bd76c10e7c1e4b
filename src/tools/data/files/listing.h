#pragma once

#include <string>
#include <vector>

#include "core/base/shape.h"
#include "tools/options/data_path.h"

namespace skerry {

/// A file, or an array in memory, that holds samples of one input.
struct SampleSource {
  std::string path;
  std::string class_folder;
  std::string key;           ///< In a `.npz` file, if it is not the input's name
  bool in_test_set = false;  ///< It is an `input_N.pb` of an ONNX `test_data_set` folder
  bool is_chosen = false;    ///< The user gave the key
  Tensor array;              ///< If it has a value, there is no file, and `path` is only its name

  /// As the user wrote it.
  std::string name() const { return is_chosen ? path + ":" + key : path; }
};

/// Splits a path of the form `FILE.npz:KEY` into a file and an array, unless a file has that whole
/// name.
SampleSource source_at(const std::string& path);

/// Whether the file or folder of `source_at` is there.
bool names_source(const std::string& path);

/// Byte order, but with runs of digits as numbers: "2.png" comes before "10.png".
bool natural_less(std::string_view a, std::string_view b);

/// The paths in a folder, in natural order. Hidden files and those such as Thumbs.db are left out.
std::vector<std::string> folder_entries(const std::string& folder);

/// The given file or array, or all data files in and below a folder. Adds a note if other files
/// were skipped.
std::vector<SampleSource> list_sources(const DataPath& given, std::vector<std::string>& notes);

/// The files and arrays that feed each of `inputs`. Only an optional input may be left with none.
std::vector<std::vector<SampleSource>> assign_sources(const DataPaths& arguments,
                                                      const std::vector<ValueInfo>& inputs,
                                                      std::vector<std::string>& notes);

/// The last part of a path, with and without its extension.
std::string_view base_name(std::string_view path);
std::string_view stem_of(std::string_view path);

}  // namespace skerry
