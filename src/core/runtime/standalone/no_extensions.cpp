// What skerry::core links in place of tools/extensions: an error for each thing that it lacks.

#include "core/base/error.h"
#include "core/encoding/regex.h"
#include "core/runtime/loaded_model.h"

namespace skerry {

std::shared_ptr<const Runnable> open_folder(const std::filesystem::path& folder,
                                            const EngineOptions& /*options*/) {
  fail(
      "'{}' is a folder, and skerry::core runs only ONNX files; give one, or link skerry::skerry "
      "to run a compiled folder",
      folder.string());
}

RegexMatcher compile_regex(std::string_view /*pattern*/) {
  fail("skerry::core has no regular expressions; link skerry::skerry to run this model");
}

}  // namespace skerry
