// The back end that a session or a training module computes on.

#include "module.h"

namespace skerry::python {
namespace {

void open_chosen(ChosenBackend* place, nb::handle name, nb::handle precision,
                 const nb::bytes& model) {
  const BackendChoice choice =
      parse_backend(text_from_python(name, "backend"), text_from_python(precision, "precision"));
  const std::filesystem::path path = std::string_view(model.c_str(), model.size());
  without_gil([&] { new (place) ChosenBackend(open_backend(choice, path)); });
}

}  // namespace

void bind_backends(nb::module_& module) {
  nb::class_<ChosenBackend>(module, "Backend")
      .def("__init__", open_chosen, "name"_a.none(), "precision"_a.none(),
           "model"_a = nb::bytes(""))
      .def("name", [](const ChosenBackend& b) { return text_to_python(b.status.name); })
      .def("precision", [](const ChosenBackend& b) { return text_to_python(name_of(b.precision)); })
      .def("warning", [](const ChosenBackend& b) { return text_to_python(b.warning); })
      .def("submissions", [](const ChosenBackend& b) {
        return b.device != nullptr ? b.device->traffic.submissions.load() : 0;
      });
}

}  // namespace skerry::python
