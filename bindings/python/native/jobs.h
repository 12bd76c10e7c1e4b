#pragma once

// What long commands, such as quantizing, take from Python and give back. skerry/_reporter.py has
// the other side of their progress.

#include "arrays.h"
#include "core/base/progress.h"
#include "core/runtime/engine.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/quantize/spooled_feeds.h"

namespace skerry::python {

/// A dict from name to array, in the model's order.
Tensors inputs_of(const ModelInfo& info, const nb::dict& feeds, Lenders& lenders);

/// Calls `run` without the GIL, and gives the outputs of those `names`, or all for none.
nb::list run_on_feeds(const ModelInfo& info, const nb::list& names, const nb::dict& feeds,
                      FunctionRef<Tensors(const Tensors&)> run);

/// A model's contents, or with `is_path` the name of its file.
ModelSource source_of(const nb::bytes& model, bool is_path);

/// Takes `str`, `bytes`, or None for an empty path.
std::filesystem::path path_from_python(nb::handle path);

std::vector<std::string> texts_from_python(nb::handle texts);

nb::dict profile_to_python(const Profile& profile);

// These two are used without the GIL, and take it as needed. Their objects must outlive them.

/// Over an iterator of dicts, or of arrays for a model's only input.
FeedStream feeds_from_python(nb::handle iterator);

/// Calls the methods of the same names.
class PythonProgress final : public Progress {
 public:
  explicit PythonProgress(nb::handle sink) : sink_(sink) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;

 private:
  nb::handle sink_;
};

}  // namespace skerry::python
