#include <algorithm>
#include <map>
#include <sstream>

#include "targets/cortex_m/compiler/emit/sources.h"

namespace skerry::cortex_m {
namespace {

constexpr std::string_view include = "#include \"targets/cortex_m/kernels/";

/// The lines of an embedded kernel file, or none if there is no such file.
Strings lines_of(const std::string& file) {
  static const std::map<std::string_view, std::string_view> files = {
#include "firmware_kernels.inc"
  };
  const auto found = files.find(file);
  std::istringstream text(found == files.end() ? "" : std::string(found->second));
  Strings lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

void add_part(const std::string& part, Strings& parts) {
  if (std::ranges::count(parts, part) > 0) return;
  for (const char* suffix : {".h", ".c"}) {
    for (const std::string& line : lines_of(part + suffix)) {
      if (!line.starts_with(include)) continue;
      const std::size_t name = line.rfind('/') + 1;
      const std::string other = line.substr(name, line.find('.') - name);
      if (other != part) add_part(other, parts);
    }
  }
  parts.push_back(part);
}

}  // namespace

Strings parts_needed(const FirmwarePlan& plan) {
  Strings parts = {"options", "base"};
  for (const Call& call : plan.calls) add_part(call.kernel, parts);
  if (std::ranges::count(parts, "real") > 0) add_part("float_mode", parts);
  return parts;
}

bool needs_part(const FirmwarePlan& plan, std::string_view part) {
  return std::ranges::count(parts_needed(plan), part) > 0;
}

Strings exported_functions(const FirmwarePlan& plan) {
  Strings names;
  for (const std::string& part : parts_needed(plan)) {
    for (const std::string& line : lines_of(part + ".h")) {
      const std::size_t start = line.find(' ') + 1;
      if (line.starts_with("void sk_") || line.starts_with("float sk_") ||
          line.starts_with("int32_t sk_"))
        names.push_back(line.substr(start, line.find('(') - start));
    }
  }
  return names;
}

std::string runtime_text(const FirmwarePlan& plan, std::string_view suffix) {
  const Extension extension = plan.target->extension;
  std::string text;
  for (const std::string& part : parts_needed(plan)) {
    bool is_foreign = false;  // In another extension's #ifdef; those never nest
    for (const std::string& line : lines_of(format("{}{}", part, suffix))) {
      is_foreign = is_foreign || (line == "#ifdef SK_DSP" && extension != Extension::dsp) ||
                   (line == "#ifdef SK_HELIUM" && extension != Extension::helium);
      const bool is_idle = line.empty() && (text.empty() || text.ends_with("\n\n"));
      if (!is_foreign && !is_idle && line != "#pragma once" && !line.starts_with(include))
        text += line + "\n";
      is_foreign = is_foreign && line != "#endif";
    }
    if (!text.empty() && !text.ends_with("\n\n")) text += "\n";
  }
  return text;
}

}  // namespace skerry::cortex_m
