#include "tools/devices/device_names.h"

#include <nlohmann/json.hpp>
#include <regex>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"
#include "core/platform/process/process.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr int devices_format_version = 1;

fs::path home_folder() {
  if (!environment("SKERRY_HOME").empty()) return environment("SKERRY_HOME");
  const fs::path data = environment("XDG_DATA_HOME");
  return (data.empty() ? fs::path(environment("HOME")) / ".local/share" : data) / "skerry";
}

std::map<std::string, std::string> saved_devices() {
  const fs::path file = home_folder() / "devices.json";
  if (!is_there(file)) return {};
  try {
    const auto json = nlohmann::json::parse(as_text(Blob::map(file).bytes()));
    require(json.at("format_version") <= devices_format_version,
            "'{}' is from a newer Skerry; use that", file.string());
    return json.at("devices").get<std::map<std::string, std::string>>();
  } catch (const nlohmann::json::exception&) {
    fail("'{}' is damaged; mend it, or delete it and add the devices again", file.string());
  }
}

}  // namespace

std::string resolve_device(const std::string& name) {
  if (name == "local" || name == "qemu" || name.starts_with("ssh:")) return name;
  const auto saved = saved_devices();
  if (const auto found = saved.find(name); found != saved.end()) return found->second;
  require(name != "gpu" && !name.starts_with("cuda"),
          "--device names a machine; for its GPU, give --backend gpu");
  std::string names;
  for (const auto& [known, address] : saved) names += known + ", ";
  fail(
      "there is no device '{}'; give local, qemu, {}or ssh:[USER@]HOST[:PORT]. `skerry lab devices "
      "add NAME ssh:...` names a board",
      printable(name), printable(names));
}

BoardAddress parse_address(const std::string& text) {
  // The user's config may hand these to a shell, as in a ProxyCommand, so they are kept plain.
  static const std::regex form(R"(ssh:(?://)?(?:(\w[\w.@-]*)@)?(?:(\w[\w.-]*)|\[([\w:.%]+)\]))"
                               R"((?::(\d{1,5}))?(?:/(aarch64|x86_64))?)");
  constexpr std::size_t longest = 400;
  std::smatch parts;
  const bool fits = text.size() <= longest && std::regex_match(text, parts, form);
  const Index port = fits && parts[4].matched ? parse_whole(parts.str(4)).value_or(0) : 1;
  require(fits && port >= 1 && port <= UINT16_MAX,
          "a board is given as ssh:[USER@]HOST[:PORT], such as ssh:pi@rpi5.local, but got '{}'",
          printable(text));
  return {text, parts[1], parts.str(2) + parts.str(3), parts[4], parts[5]};
}

}  // namespace skerry
