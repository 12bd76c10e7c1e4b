#include <algorithm>

#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/data/text/decode.h"
#include "tools/data/text/json.h"
#include "tools/data/vlab/vlab.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Null if it is absent, or is JSON's null.
const Json* optional_member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& section(const Json& root, const char* key) {
  const Json* found = optional_member(root, key);
  if (found == nullptr || !found->is_object())
    fail("it lacks the object '{}'; it needs 'learning_parameters', 'input' and 'output'", key);
  return *found;
}

std::string text_of(const Json& value) {
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  if (!value.is_structured()) return value.dump();
  // Without recursion, however deep it is nested.
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(item.is_structured() ? "..." : text_of(item));
  return format("[{}]", join(items));
}

std::string required_text(const Json& object, std::string_view name, const char* key) {
  const Json* value = optional_member(object, key);
  if (value == nullptr || text_of(*value).empty()) fail("'{}' lacks '{}'", name, key);
  return text_of(*value);
}

/// Such as "float32", "np.int64", "torch.long" or "tensor(float)".
DType parse_dtype(std::string_view name, const std::string& text) {
  const std::string lower = lowercase(text);
  const std::vector<std::string_view> words = split(lower, ".()'<> ");
  const std::string_view word = words.empty() ? "" : words.back();
  if (word == "float") return DType::f32;
  if (word == "double") return DType::f64;
  if (word == "long") return DType::i64;
  for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::i64, DType::i32, DType::i16,
                            DType::i8, DType::u8, DType::u16, DType::boolean}) {
    if (word == name_of(dtype)) return dtype;
  }
  fail("the dtype of '{}' should be one such as float32, int64 or uint8, but is '{}'", name, text);
}

Shape parse_shape(std::string_view name, const std::string& text) {
  Shape shape;
  for (const std::string_view word : split(text, "[](),")) {
    const std::optional<Shape> sizes = parse_sizes(word);
    const bool is_open = word == "-1" || std::isalpha(static_cast<unsigned char>(word[0])) != 0;
    require(is_open || sizes, "the shape of '{}' should be a list such as [1, 28, 28], but is {}",
            name, text);
    for (const Index size : is_open ? Shape{-1} : sizes.value_or(Shape())) shape.push_back(size);
  }
  return shape;
}

fs::path find_file(std::string name, const fs::path& folder, void (*relocate)(fs::path&)) {
  std::ranges::replace(name, '\\', '/');
  fs::path given = name;
  if (relocate != nullptr) relocate(given);
  const fs::path beside = fs::path(name).is_absolute() ? given : folder / name;
  for (const fs::path& path : {beside, folder / given.filename(), given}) {
    if (is_there(path)) return path;
  }
  fail("it names the file '{}', which is not there; put that beside it", name);
}

VlabConfig::Part read_part(const Json& root, const char* name,
                           FunctionRef<fs::path(const std::string&)> locate) {
  const Json& object = section(root, name);
  VlabConfig::Part part = {name, parse_dtype(name, required_text(object, name, "dtype")),
                           parse_shape(name, required_text(object, name, "shape")),
                           locate(required_text(object, name, "train_file"))};
  const Json* test = optional_member(object, "test_file");
  if (test != nullptr && !text_of(*test).empty()) part.test = locate(text_of(*test));
  return part;
}

}  // namespace

VlabConfig read_vlab_config(const fs::path& path, void (*relocate)(fs::path&)) {
  const auto locate = [&](const auto& name) {
    return find_file(name, path.parent_path(), relocate);
  };
  const Blob file = Blob::map(path);
  try {
    const Json root = parse_json(decode_text(file.bytes()));
    const Json& learning = section(root, "learning_parameters");
    VlabConfig config = {read_part(root, "input", locate), read_part(root, "output", locate)};
    require(config.input.test.empty() == config.truth.test.empty(),
            "both 'input' and 'output' need a 'test_file', or neither");
    for (const char* key : {"batch_size", "epochs"})
      required_text(learning, "learning_parameters", key);
    for (const auto& item : learning.items()) {
      if (!item.value().is_null()) config.parameters[item.key()] = text_of(item.value());
    }
    return config;
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path.string(), error.what());
  }
}

}  // namespace skerry
