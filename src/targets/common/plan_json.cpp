#include "targets/common/plan_json.h"

#include "core/base/text.h"
#include "targets/common/checksum.h"

namespace skerry::plan_json {
namespace {

/// Raise this when a plan changes its meaning, as when a Cortex-M kernel takes other arguments.
constexpr int format_version = 1;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Emulators trust a plan, so a damaged one must not reach them.
std::uint32_t checksum_of(Json json) {
  json.erase("checksum");
  return crc_of(text_of(json));
}

}  // namespace

std::string write(const Target& target, const Json& members) {
  Json plan = {{"format_version", format_version}, {"target", target.name}};
  plan.update(members);
  // The round trip through text replaces stray bytes in names before the checksum is taken.
  Json json = Json::parse(text_of(plan));
  json["checksum"] = checksum_of(json);
  std::vector<std::string> entries;
  for (const auto& [key, value] : json.items()) {
    std::vector<std::string> lines;
    for (const Json& item : value) lines.push_back(text_of(item));
    entries.push_back(format("  \"{}\": {}", key,
                             value.is_array() && !value.empty()
                                 ? format("[\n    {}\n  ]", join(lines, ",\n    "))
                                 : text_of(value)));
  }
  return format("{{\n{}\n}}\n", join(entries, ",\n"));
}

Document parse(std::string_view text) {
  try {
    Json json = Json::parse(text, [&](int depth, Json::parse_event_t, Json&) {
      require(depth < 16, damaged);
      return true;
    });
    const std::int64_t version = json.at("format_version");
    require(version <= format_version,
            "it has format version {}, and this Skerry reads up to {}; use a newer Skerry", version,
            format_version);
    require(json.at("checksum") == checksum_of(json), damaged);
    return {find_target(json.at("target").get<std::string>()), std::move(json)};
  } catch (const Json::exception&) {
    fail(damaged);
  }
}

DType dtype_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(DType::sequence); ++code) {
    if (name_of(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  fail("it has the unknown type '{}'", printable(name));
}

}  // namespace skerry::plan_json
