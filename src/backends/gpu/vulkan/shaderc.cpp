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
  const auto library = SharedLibrary::first_of(
      {"libshaderc_shared.so.1", "libshaderc.so.1", "libshaderc_shared.so"},
      "install the compiler for Vulkan's kernels, which is libshaderc1 on Debian and Ubuntu");
  fingerprint = library.fingerprint();
  library.bind(compile_, "shaderc_compile_into_spv");
  library.bind(status_, "shaderc_result_get_compilation_status");
  library.bind(message_, "shaderc_result_get_error_message");
  library.bind(bytes_, "shaderc_result_get_bytes");
  library.bind(length_, "shaderc_result_get_length");
  library.bind(release_, "shaderc_result_release");

  decltype(&shaderc_compiler_initialize) make_compiler = nullptr;
  decltype(&shaderc_compile_options_initialize) make_options = nullptr;
  decltype(&shaderc_compile_options_set_target_env) set_target = nullptr;
  library.bind(make_compiler, "shaderc_compiler_initialize");
  library.bind(make_options, "shaderc_compile_options_initialize");
  library.bind(set_target, "shaderc_compile_options_set_target_env");
  compiler_ = make_compiler();
  options_ = make_options();
  set_target(options_, shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
}

const Shaderc& Shaderc::get() {
  static const Shaderc* const shaderc = new Shaderc;
  return *shaderc;
}

std::string Shaderc::compile(const std::string& source) const {
  const std::string text = "#version 460\n" + source;
  const std::unique_ptr<shaderc_compilation_result, decltype(release_)> result(
      compile_(compiler_, text.data(), text.size(), shaderc_compute_shader, "kernel", "main",
               options_),
      release_);
  require(result != nullptr, "there is no memory left to compile a kernel");
  if (status_(result.get()) != shaderc_compilation_status_success) {
    const std::string messages = message_(result.get());
    fail("shaderc cannot compile a kernel; update it, or use the CPU. At '{}' it says: {}",
         blamed_line(text, messages), trimmed(messages));
  }
  return {bytes_(result.get()), length_(result.get())};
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
