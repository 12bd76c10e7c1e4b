#include <algorithm>
#include <filesystem>

#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/data/files/data_file.h"
#include "tools/data/files/listing.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// The ONNX `test_data_set` folders that `path` is or holds.
std::vector<std::string> test_sets(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {};
  if (is_there(path + "/input_0.pb")) return {path};
  std::vector<std::string> sets = folder_entries(path);
  std::erase_if(sets, [](const std::string& set) {
    return !base_name(set).starts_with("test_data_set") || !is_there(set + "/input_0.pb");
  });
  return sets;
}

class Assignment {
 public:
  Assignment(const std::vector<ValueInfo>& inputs, std::vector<std::string>& notes)
      : inputs_(inputs), notes_(notes), sources_(inputs.size()) {}

  /// False if `given` names no input.
  bool take_named(const DataPath& given) {
    if (given.input) {
      const auto input = std::ranges::find(inputs_, *given.input, &ValueInfo::name);
      require(input != inputs_.end(), "the model has no input '{}'; its inputs are {}",
              *given.input, value_list(inputs_));
      append(input - inputs_.begin(), list_sources(given, notes_));
      return true;
    }
    const std::string& argument = given.text;
    if (given.is_array() || argument.find('=') == std::string::npos) return false;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!argument.starts_with(inputs_[i].name + "=")) continue;
      const std::string path = argument.substr(inputs_[i].name.size() + 1);
      if (!names_source(path) && names_source(argument)) return false;
      append(i, list_sources({path}, notes_));
      return true;
    }
    require(names_source(argument),
            "'{}' is no file, and the model has no input '{}'; its inputs are {}", argument,
            argument.substr(0, argument.find('=')), value_list(inputs_));
    return false;
  }

  void take_unnamed(const DataPaths& paths) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (sources_[i].empty()) open_.push_back(i);
    }
    std::vector<std::vector<SampleSource>> groups;
    for (const DataPath& path : paths) {
      require(!open_.empty(), "no input is left for '{}': the model's inputs are {}", path.text,
              value_list(inputs_));
      if (!path.is_array() && take_test_sets(path.text)) continue;
      std::vector<SampleSource> group = list_sources(path, notes_);
      if (open_.size() > 1)
        std::erase_if(group, [&](const SampleSource& one) { return take_npz(one); });
      if (!group.empty()) groups.push_back(std::move(group));
    }
    if (groups.empty()) return;

    std::vector<std::size_t> unfed = open_;
    std::erase_if(unfed, [&](std::size_t i) { return !sources_[i].empty(); });
    if (!unfed.empty()) open_ = unfed;
    if (open_.size() > 1 && take_by_file_name(groups)) return;
    if (groups.size() != open_.size() && open_.size() > 1) {
      std::erase_if(open_, [&](std::size_t i) { return inputs_[i].optional; });
    }
    require(open_.size() == 1 || groups.size() == open_.size(),
            "it is not clear which file feeds which input: the model's inputs are {}; give each as "
            "NAME=PATH, or one .npz file with those names",
            value_list(inputs_));
    for (std::size_t k = 0; k < groups.size(); ++k) {
      const std::size_t input = open_[open_.size() == 1 ? 0 : k];
      const auto named = groups[k].size() == 1 ? namesake(groups[k][0]).value_or(input) : input;
      require(named == input,
              "'{}' has the name of the input '{}', but the place of '{}'; give each as NAME=PATH",
              groups[k][0].name(), inputs_[named].name, inputs_[input].name);
      append(input, std::move(groups[k]));
    }
  }

  std::vector<std::vector<SampleSource>> finish() {
    std::vector<ValueInfo> unfed;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (sources_[i].empty() && !inputs_[i].optional) unfed.push_back(inputs_[i]);
    }
    require(unfed.empty(),
            "nothing feeds the model's input{} {}; give NAME=PATH for each. A single sample serves "
            "every run",
            unfed.size() > 1 ? "s" : "", value_list(unfed));
    return std::move(sources_);
  }

 private:
  void append(std::size_t input, std::vector<SampleSource> more) {
    if (sources_[input].empty()) {
      sources_[input] = std::move(more);
    } else {
      std::ranges::move(more, std::back_inserter(sources_[input]));
    }
  }

  bool take_test_sets(const std::string& path) {
    const std::vector<std::string> sets = test_sets(path);
    for (const std::string& set : sets) {
      const auto file = [&](std::size_t i) { return fs::path(set) / format("input_{}.pb", i); };
      require(!is_there(file(inputs_.size())),
              "'{}' has more input_N.pb files than the model has inputs: {}", set,
              value_list(inputs_));
      for (const std::size_t i : open_) {
        if (inputs_[i].optional && !is_there(file(i))) continue;
        sources_[i].push_back({.path = file(i).string(), .in_test_set = true});
      }
    }
    return !sets.empty();
  }

  /// False if `source` is not a whole `.npz` file, or has one array of no input's name.
  bool take_npz(const SampleSource& source) {
    if (kind_by_name(source.path) != FileKind::npz || !source.key.empty()) return false;
    const Blob file = Blob::map(source.path);
    const auto keys = in_file(source.path, [&] {
      reject_placeholder(file.bytes());
      return npz_keys(file);
    });
    bool taken = false;
    for (const std::size_t i : open_) {
      // numpy.savez numbers the arrays that are given no name.
      for (const std::string& key : {inputs_[i].name, format("arr_{}", i)}) {
        const bool usable = key == inputs_[i].name || keys.size() == inputs_.size();
        if (!usable || std::ranges::count(keys, key) == 0) continue;
        sources_[i].push_back({source.path, source.class_folder, key});
        taken = true;
        break;
      }
    }
    require(taken || keys.size() == 1,
            "'{0}' holds the arrays {1}, but the model's inputs are {2}; give each as "
            "NAME={0}:ARRAY",
            source.path, join(keys), value_list(inputs_));
    return taken;
  }

  /// The unfed input that is named like the chosen array, or else like the file's folder or the
  /// file itself.
  std::optional<std::size_t> namesake(const SampleSource& source) const {
    if (source.array.has_value()) return std::nullopt;
    const std::string_view name = source.is_chosen ? source.key : source.class_folder;
    for (const std::size_t i : open_) {
      if (inputs_[i].name == (name.empty() ? stem_of(source.path) : name)) return i;
    }
    return {};
  }

  /// Assigns the files by their names. Returns false unless each is named like an input.
  bool take_by_file_name(const std::vector<std::vector<SampleSource>>& groups) {
    std::vector<std::vector<SampleSource>> matched(inputs_.size());
    for (const auto& group : groups) {
      for (const SampleSource& source : group) {
        const std::optional<std::size_t> input = namesake(source);
        if (!input) return false;
        matched[*input].emplace_back(source).class_folder.clear();
      }
    }
    for (const std::size_t i : open_) append(i, std::move(matched[i]));
    return true;
  }

  const std::vector<ValueInfo>& inputs_;
  std::vector<std::string>& notes_;
  std::vector<std::vector<SampleSource>> sources_;
  std::vector<std::size_t> open_;  ///< The inputs that a plain path may feed
};

}  // namespace

std::vector<std::vector<SampleSource>> assign_sources(const DataPaths& arguments,
                                                      const std::vector<ValueInfo>& inputs,
                                                      std::vector<std::string>& notes) {
  Assignment assignment(inputs, notes);
  DataPaths paths;
  for (const DataPath& argument : arguments) {
    if (!assignment.take_named(argument)) paths.push_back(argument);
  }
  assignment.take_unnamed(paths);
  return assignment.finish();
}

}  // namespace skerry
