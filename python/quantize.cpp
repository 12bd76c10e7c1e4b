#include "quantize.h"

#include "api/model_files.h"

namespace skerry::python {
namespace {

using namespace nb::literals;

/// A model's contents, or with `is_path` the name of its file.
ModelSource source_of(const nb::bytes& model, bool is_path) {
  if (is_path) return std::filesystem::path(text_from_python(model, "the path"));
  return std::as_bytes(std::span(model.c_str(), model.size()));
}

void write_portable(const nb::bytes& model, bool is_path, const nb::bytes& output, bool optimize,
                    bool external) {
  const ModelSource source = source_of(model, is_path);
  const std::filesystem::path path = text_from_python(output, "the path");
  without_gil([&] {
    save_portable(source, path, optimize,
                  external ? ExternalWeights::always : ExternalWeights::if_needed);
  });
}

}  // namespace

void bind_quantize(nb::module_& module) {
  module.def("save_portable", write_portable, "model"_a, "is_path"_a, "output"_a, "optimize"_a,
             "external"_a);
}

}  // namespace skerry::python
