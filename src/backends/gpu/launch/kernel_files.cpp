#include "backends/gpu/launch/kernel_files.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"

namespace skerry::gpu {
namespace {

struct KernelFile {
  std::string_view name;
  std::string_view text;
};

constexpr KernelFile kernel_files[] = {
#include "gpu_kernels.inc"
};

void append_resolved(std::string_view text, std::set<std::string_view>& included,
                     std::string& out) {
  constexpr std::string_view directive = "#include \"";
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!line.starts_with(directive)) {
      out += line;
      continue;
    }
    const std::string_view name = line.substr(directive.size(), line.rfind('"') - directive.size());
    const auto* file = std::ranges::find(kernel_files, name, &KernelFile::name);
    require(file != std::end(kernel_files), "there is no kernel file named {}", name);
    if (!included.insert(name).second) continue;
    out += format("// From {}\n", name);
    append_resolved(file->text, included, out);
  }
}

}  // namespace

std::string resolve_includes(std::string_view source) {
  std::set<std::string_view> included;
  std::string out;
  append_resolved(source, included, out);
  return out;
}

}  // namespace skerry::gpu
