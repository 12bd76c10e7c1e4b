#include <algorithm>
#include <ranges>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "tools/data/text/json.h"
#include "tools/data/truth/labels.h"

namespace skerry {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "skerry.labels";
constexpr const char* not_a_class =
    "its key '{}' is not the number of a class; give a list of names, an object such as "
    "{{\"0\": \"cat\"}}, or a config.json that has id2label";

std::string name_in(const Json& value) {
  require(value.is_string() || value.is_number(), "a label in it is a JSON {}, not a string",
          value.type_name());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// "tench", or ["n01440764", "tench"].
std::vector<std::string> names_in(const Json& value) {
  if (value.is_null()) return {};
  return value.is_array() ? mapped(value, name_in) : std::vector{name_in(value)};
}

/// Whether `numbers` are 0, 1, 2, ..., in any order.
bool are_indices(std::vector<Index> numbers) {
  std::ranges::sort(numbers);
  return std::ranges::equal(numbers, std::views::iota(Index{0}, std::ssize(numbers)));
}

/// Whether the keys are indices, and not names. Both may be numbers, as in {"1": 0, "2": 1}.
bool is_by_index(const Json::object_t& object, std::string_view title) {
  std::vector<Index> keys;
  std::vector<Index> values;
  for (const auto& [key, value] : object) {
    require(parse_whole(key) || value.is_number_integer(), not_a_class, key);
    if (!parse_whole(key)) return false;
    keys.push_back(*parse_whole(key));
    values.push_back(value.is_number_integer() ? value.get<Index>() : -1);
  }
  if (title == "id2label" || title == "label2id") return title == "id2label";
  if (!are_indices(values)) return true;
  require(!are_indices(keys) || keys == values,
          "it is ambiguous: either its keys or its values may be the classes' indices; save a JSON "
          "list of the names");
  return false;
}

ClassNames from_object(const Json::object_t& object, std::string_view title) {
  const bool by_index = is_by_index(object, title);
  ClassNames classes;
  for (const auto& [key, value] : object) {
    if (by_index) {
      put_class(classes, *parse_whole(key), names_in(value));
    } else {
      require(value.is_number_integer(), not_a_class, key);
      put_class(classes, value.get<Index>(), {key});
    }
  }
  return classes;
}

}  // namespace

ClassNames labels_from_json(const std::string& text) {
  const Json root = parse_json(text);
  const Json* labels = &root;
  std::string_view title;
  for (const char* key : {"id2label", "labels", "label_names", "names", "classes", "label2id"}) {
    if (const auto found = root.find(key); found != root.end() && found->is_structured()) {
      labels = &*found;
      title = key;
      break;
    }
  }
  if (labels->is_object()) return from_object(labels->get_ref<const Json::object_t&>(), title);
  ClassNames classes;
  for (const Json& item : *labels) put_class(classes, std::ssize(classes), names_in(item));
  return classes;
}

Labels labels_in(const std::map<std::string, std::string>& metadata) {
  if (!metadata.contains(metadata_key)) return {};
  try {
    return Labels(labels_from_json(metadata.at(metadata_key)));
  } catch (const Error& error) {
    fail("the model's metadata '{}' holds no labels: {}; give --labels", metadata_key,
         error.what());
  }
}

void write_metadata(const Labels& labels, std::map<std::string, std::string>& metadata) {
  metadata.erase(metadata_key);
  Json names;
  for (Index i = 0; i < labels.size(); ++i) names.push_back(labels.name(i));
  if (!labels.empty())
    metadata[metadata_key] = names.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace skerry
