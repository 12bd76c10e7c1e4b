#include <algorithm>

#include "targets/common/plan_json.h"
#include "targets/compiled_folder.h"
#include "targets/cortex_m/compiler/emit/sources.h"
#include "targets/cortex_m/compiler/plan/plan.h"
#include "targets/offload/accelerator.h"
#include "targets/target.h"

namespace skerry {
namespace {

/// Matches the names that `offload::describe` gives: "model.nvdla", or "model_2.nvdla" for one of
/// several.
bool is_program_file(std::string_view name, std::string_view extension) {
  constexpr std::string_view stem = "model";
  if (extension.empty() || !name.starts_with(stem) || !name.ends_with(extension)) return false;
  name.remove_prefix(stem.size());
  name.remove_suffix(extension.size());
  return name.empty() || (name.size() > 1 && name[0] == '_' &&
                          name.find_first_not_of("0123456789", 1) == name.npos);
}

bool writes(const Target& target, std::string_view name) {
  if (target.accelerator == nullptr)
    return cortex_m::sources_of({.target = &target}).contains(std::string(name));
  const offload::Accelerator& accelerator = target.accelerator();
  return is_program_file(name, accelerator.extension) ||
         (accelerator.vendor_tools != nullptr &&
          std::ranges::count(accelerator.vendor_tools->files, name) > 0);
}

}  // namespace

bool is_build_file(std::string_view name, std::string_view plan) {
  for (const Target& target : targets()) {
    // A node's name cannot imitate this key, because quotes inside a JSON string are escaped.
    if (plan.find(format(R"("target": "{}")", target.name)) != std::string_view::npos)
      return writes(target, name);
  }
  return std::ranges::any_of(targets(), [&](const Target& target) { return writes(target, name); });
}

bool is_unedited_source(const std::string& name, std::string_view contents, std::string_view plan) {
  try {
    const auto [target, json] = plan_json::parse(plan);
    return contents == sources_of(cortex_m::plan_from(target, json)).at(name);
  } catch (const std::exception&) {
    return false;  // A damaged plan cannot tell
  }
}

}  // namespace skerry
