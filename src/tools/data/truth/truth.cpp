#include "tools/data/truth/truth.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/files/listing.h"
#include "tools/data/truth/class_columns.h"

namespace skerry {
namespace {

std::vector<Index> from_folders(const Dataset& data, const Labels& labels, Index class_count) {
  std::map<std::string, Index> folders;
  for (Index sample = 0; sample < data.size(); ++sample) {
    const std::string folder = data.class_folder(sample);
    require(!folder.empty(),
            "the class of '{}' is not known; give --truth, or a folder with one folder a class",
            data.name(sample));
    folders.emplace(folder, 0);
  }
  const auto names = std::views::keys(folders);
  const bool named =
      std::ranges::all_of(names, [&](auto& name) { return labels.find(name).has_value(); });
  bool numbered = std::ranges::all_of(names, is_whole);
  // A full set of folders that is numbered from 1, say, holds names and not classes.
  if (numbered && std::ssize(folders) == class_count) {
    numbered =
        std::ranges::all_of(names, [&](auto& name) { return parse_whole(name) < class_count; });
    require(named || numbered,
            "the class folders are numbered beyond the model's {} classes; number them from 0, or "
            "list them in the model's order with --labels",
            class_count);
  }
  Index position = 0;
  for (auto& [name, index] : folders) {
    if (named || numbered) {
      index = named ? *labels.find(name) : *parse_whole(name);
    } else if (labels.empty()) {
      index = position++;
    } else {
      require(labels.find(name).has_value(),
              "the class folder '{}' is not among the labels; rename it, or give --truth. If the "
              "class folders are within it, give it as the data",
              name);
    }
  }
  require(position == 0 || class_count <= 1 || position == class_count,
          "there are {} class folders, but the model has {} classes; give --labels, to say which "
          "is which, or have `skerry train` fit the model to these",
          position, class_count);

  std::vector<Index> classes(data.size());
  for (Index i = 0; i < data.size(); ++i) classes[i] = folders[data.class_folder(i)];
  return classes;
}

std::vector<Index> from_array(const Array& array, Index samples, const Labels& labels) {
  Shape shape = without_ones(array.shape());
  if (shape.size() == 1 && samples == 1) shape.insert(shape.begin(), 1);
  require(shape.size() <= 2,
          "it holds {} {}, but a truth has one class, or one one-hot row, a sample", array.dtype(),
          array.shape());
  const Index width = shape.size() == 2 ? shape[1] : 1;
  check_count(width == 0 ? 0 : element_count(shape) / width, samples);

  ClassCells classes(labels);
  for (Index i = 0; i < samples; ++i) {
    const Tensor row = array.read(i * width, {width});
    if (row.dtype() == DType::string) {
      const auto name = row.values<std::string_view>()[0];
      require(width == 1 && classes.add(name),
              "the class '{}' is not a number, nor named by --labels", name);
    } else if (width > 1) {
      const std::optional<Index> hot = hot_class(to_doubles(row));
      require(hot.has_value(),
              "row {} of its {} {} is not one-hot; give one class a sample, such as the place of "
              "its largest value",
              i, array.dtype(), array.shape());
      classes.add_index(*hot);
    } else if (const auto whole = converted_safely(row, DType::i64)) {
      classes.add_index(whole->values<Index>()[0]);
    } else {
      fail("element {} is {}, which is not the number of a class", i, to_doubles(row)[0]);
    }
  }
  return std::move(classes).finish();
}

/// A raw file does not store its element type. Its size allows a few types, and all that give valid
/// classes must give the same ones.
std::vector<Index> from_raw(const Blob& file, Index samples, Index class_count) {
  std::optional<std::vector<Index>> found;
  for (const Index width : {Index{1}, class_count}) {
    for (const DType dtype :
         {DType::u8, DType::i16, DType::i32, DType::i64, DType::f32, DType::f64}) {
      if (width == 0 || file.size() != samples * width * size_of(dtype)) continue;
      std::vector<Index> classes;
      try {
        classes = from_array({{dtype, {samples, width}, size_of(dtype)}, file}, samples, {});
      } catch (const Error&) {
        continue;
      }
      const auto [low, high] = std::ranges::minmax(classes);
      if (low < 0 || high >= (class_count > 1 ? class_count : max_classes)) continue;
      require(!found || *found == classes, "it can be read in several ways; save it as .npy");
      found = std::move(classes);
    }
  }
  require(found.has_value(),
          "its {} bytes are not the classes of {} samples, as numbers of 1, 2, 4 or 8 bytes or as "
          "one-hot rows; check that it belongs to this data, or save it as .npy",
          file.size(), samples);
  return *std::move(found);
}

std::vector<Index> from_file(const SampleSource& source, const Blob& file, const Dataset& data,
                             const Labels& labels, Index class_count) {
  const std::string& path = source.path;
  const FileKind kind = kind_of(path, file.bytes());
  require(kind != FileKind::image, "it is an image, not a list of classes");
  require(!lowercase(path).ends_with(".xlsx"), "it is a spreadsheet; save it as CSV");
  if (kind == FileKind::raw) return from_raw(file, data.size(), class_count);
  if (kind == FileKind::unknown && !has_data_ending(path))
    return parse_truth_text(file.bytes(), data, labels);
  return from_array(open_truth_array(file, kind, source.key).array, data.size(), labels);
}

}  // namespace

std::string truth_key(const std::vector<std::string>& keys) {
  if (keys.size() == 1) return keys[0];
  const std::vector<std::string> usual = {"truth", "labels", "label", "y", "targets", "target"};
  std::vector<std::string> fitting = keys;
  std::erase_if(fitting, [&](const std::string& key) { return !std::ranges::count(usual, key); });
  require(
      !fitting.empty(),
      "it holds the arrays {}, but none has a truth's name ({}); choose one with FILE.npz:ARRAY",
      join(keys), join(usual));
  require(fitting.size() == 1,
          "its arrays {} could each be the truth; choose one with FILE.npz:ARRAY", join(fitting));
  return fitting[0];
}

FileArray open_truth_array(const Blob& file, FileKind kind, const std::string& chosen) {
  const bool must_choose = kind == FileKind::npz && chosen.empty();
  return open_array(file, kind, {}, must_choose ? truth_key(npz_keys(file)) : chosen);
}

std::vector<Index> read_truth(const DataPath& path, const Dataset& data, const Labels& labels,
                              Index class_count) {
  require(
      labels.empty() || class_count <= 1 || labels.size() == class_count,
      "there are {} labels, but the model has {} classes; give the labels that it was trained with",
      labels.size(), class_count);
  std::vector<Index> classes;
  if (path.empty()) {
    classes = from_folders(data, labels, class_count);
  } else if (path.is_array()) {
    classes =
        in_file(path.text, [&] { return from_array(Array(path.array), data.size(), labels); });
  } else {
    const SampleSource source = source_at(path.text);
    const Blob file = Blob::map(source.path);
    classes =
        in_file(source.name(), [&] { return from_file(source, file, data, labels, class_count); });
  }
  for (Index i = 0; i < data.size(); ++i) {
    if (classes[i] >= 0 && (class_count == 0 || classes[i] < class_count)) continue;
    fail("the truth gives '{}' the class {}, but {}", data.name(i), classes[i],
         class_count > 0
             ? format("the model's {} classes go from 0 to {}", class_count, class_count - 1)
             : "classes start at 0");
  }
  return classes;
}

}  // namespace skerry
