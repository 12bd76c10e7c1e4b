// The rules of tools/commands/files/output_folder.h, for the files that Python code writes.
// skerry/_folders.py has the other side.

#include "module.h"

#include "tools/commands/files/model_files.h"
#include "tools/commands/files/output_folder.h"

namespace skerry::python {
namespace {

namespace fs = std::filesystem;

OutputFolder folder_of_kind(const std::string& kind, const fs::path& path, InputFiles inputs) {
  if (kind == "compile") return compiled_folder(path, std::move(inputs));
  if (kind == "run") return array_folder(path, std::move(inputs));
  if (kind == "train") return training_folder(path, std::move(inputs), Earlier::unverified);
  return {.path = path, .inputs = std::move(inputs), .noun = kind};
}

OutputFolder folder_from_python(nb::handle given) {
  const Strings inputs = texts_from_python(given.attr("inputs"));
  OutputFolder folder =
      folder_of_kind(text_from_python(given.attr("kind"), "the kind"),
                     path_from_python(given.attr("path").attr("__fspath__")()),
                     InputFiles([=] { return Paths(inputs.begin(), inputs.end()); }));
  EarlierFiles more;
  for (const auto& [key, known] : {std::pair("ours", Earlier::ours),
                                   {"unverified", Earlier::unverified},
                                   {"expendable", Earlier::expendable}}) {
    for (const std::string& name : texts_from_python(given.attr(key))) more[name] = known;
  }
  folder.earlier = [more, own = folder.earlier](const FileSet& names) {
    EarlierFiles files = more;
    if (own) files.merge(own(names));
    return files;
  };
  return folder;
}

void check_folder(nb::handle given, nb::handle names) {
  const OutputFolder folder = folder_from_python(given);
  const Strings listed = texts_from_python(names);
  without_gil([&] { folder.check({listed.begin(), listed.end()}); });
}

void replace_folder(nb::handle given, nb::handle fill, nb::handle sink) {
  const OutputFolder folder = folder_from_python(given);
  PythonProgress progress(sink);
  without_gil([&] {
    folder.replace(
        [&](const fs::path& drafts) {
          const nb::gil_scoped_acquire gil;
          fill(nb::bytes(drafts.c_str()));
        },
        progress);
  });
}

void spare_model(nb::handle model, nb::handle output) {
  files_read(ModelSource(path_from_python(model))).spare(path_from_python(output));
}

}  // namespace

void bind_outputs(nb::module_& module) {
  module.def("check_folder", check_folder, "folder"_a, "names"_a);
  module.def("replace_folder", replace_folder, "folder"_a, "fill"_a, "sink"_a);
  module.def("spare_model", spare_model, "model"_a, "output"_a);
}

}  // namespace skerry::python
