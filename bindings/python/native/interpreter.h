#pragma once

// The GIL, and what crosses between Python and C++ other than arrays.

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/progress.h"
#include "core/onnx/onnx.h"

namespace skerry::python {

namespace nb = nanobind;

/// Does `work` while other Python threads run. A signal handler that raises, as Ctrl-C's does,
/// stops the work at its next `check_interrupt`.
void without_gil(FunctionRef<void()> work);

/// Text from a model need not be UTF-8. Stray bytes cross as surrogates, as in file names.
nb::object text_to_python(std::string_view text);

/// Takes `str` or `bytes`. `what` names the value in the error for anything else.
std::string text_from_python(nb::handle text, std::string_view what);

std::vector<std::string> texts_from_python(nb::handle texts);

/// Takes `str`, `bytes`, or None for an empty path.
std::filesystem::path path_from_python(nb::handle path);

/// A model's contents, which stay in `model`, or with `is_path` the name of its file.
ModelSource source_of(const nb::bytes& model, bool is_path);

/// Calls the methods of the same names on `sink`, which must outlive it. It takes the GIL itself.
class PythonProgress final : public Progress {
 public:
  explicit PythonProgress(nb::handle sink) : sink_(sink) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;

 private:
  nb::handle sink_;
};

/// Takes over the result of a call to Python's C API, or throws the error that it set.
nb::object checked(PyObject* result);

/// Such as "list".
std::string_view class_name(nb::handle object);

template <class Items, class Convert>
nb::list list_of(const Items& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

/// `items` are pairs of a name and what `convert` takes.
template <class Items, class Convert>
nb::dict dict_of(const Items& items, Convert convert) {
  nb::dict dict;
  for (const auto& [name, item] : items) dict[text_to_python(name)] = convert(item);
  return dict;
}

}  // namespace skerry::python
