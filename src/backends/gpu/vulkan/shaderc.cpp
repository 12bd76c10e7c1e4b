#include "backends/gpu/vulkan/shaderc.h"

#include <cstdlib>
#include <memory>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/loader/shared_library.h"

namespace skerry::gpu::vulkan {
namespace {

/// The line of `source` that the first of the messages, "kernel:LINE: ...", is about.
std::string_view blamed_line(std::string_view source, const std::string& messages) {
  for (long line = std::strtol(&messages[messages.find(':') + 1], nullptr, 10); line > 1; --line)
    source.remove_prefix(source.find('\n') + 1);
  return trimmed(source.substr(0, source.find('\n')));
}

}  // namespace

// shaderc's optimizer stays off: every driver has its own, so it would only add to the wait.
Shaderc::Shaderc() {
  // The machine's own goes first, since it may be newer and know more of the matrix units.
  const std::filesystem::path ours = own_library().parent_path() / "libskerry_shaderc.so";
  const auto library = SharedLibrary::first_of(
      {"libshaderc_shared.so.1", "libshaderc.so.1", ours},
      "install shaderc, which compiles Vulkan's kernels, or put Skerry's libskerry_shaderc.so back "
      "beside libskerry.so");
  fingerprint = fingerprint_of(library.path());
  if (library.path() == ours) {
    decltype(&skerry_shaderc_functions) give = nullptr;
    library.bind(give, "skerry_shaderc_functions");
    give(api_);
  } else {
#define SKERRY_BIND(name) library.bind(api_.name, "shaderc_" #name);
    SKERRY_SHADERC_FUNCTIONS(SKERRY_BIND)
#undef SKERRY_BIND
  }
  compiler_ = api_.compiler_initialize();
  options_ = api_.compile_options_initialize();
  api_.compile_options_set_target_env(options_, shaderc_target_env_vulkan,
                                      shaderc_env_version_vulkan_1_2);
}

const Shaderc& Shaderc::get() {
  static const Shaderc* const shaderc = new Shaderc;
  return *shaderc;
}

std::string Shaderc::compile(const std::string& source) const {
  const std::string text = "#version 460\n" + source;
  const std::unique_ptr<shaderc_compilation_result, decltype(api_.result_release)> result(
      api_.compile_into_spv(compiler_, text.data(), text.size(), shaderc_compute_shader, "kernel",
                            "main", options_),
      api_.result_release);
  require(result != nullptr, "there is no memory left to compile a kernel");
  if (api_.result_get_compilation_status(result.get()) != shaderc_compilation_status_success) {
    const std::string messages = api_.result_get_error_message(result.get());
    fail("shaderc cannot compile a kernel; update it, or use the CPU. At '{}' it says: {}",
         blamed_line(text, messages), trimmed(messages));
  }
  return {api_.result_get_bytes(result.get()), api_.result_get_length(result.get())};
}

bool Shaderc::knows(std::string_view extension) const {
  try {
    compile(format("#ifndef {}\n#error\n#endif\nvoid main() {{}}\n", extension));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace skerry::gpu::vulkan
