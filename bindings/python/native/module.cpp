// The private module `skerry._core`. skerry/_core.pyi describes it.
#include <set>

#include "core/base/error.h"
#include "core/ops/registry.h"
#include "core/runtime/loaded_model.h"
#include "module.h"
#include "skerry/session.h"

namespace skerry::python {
namespace {

struct OpenModel {
  std::shared_ptr<const LoadedModel> loaded;

  /// The model that takes those feeds, of which some may replace initializers.
  std::shared_ptr<const Runnable> taking(const nb::dict& feeds) const {
    std::set<std::string> fed;
    for (const OverridableInput& input : loaded->overridable()) {
      if (feeds.contains(text_to_python(input.info.name))) fed.insert(input.info.name);
    }
    std::shared_ptr<const Runnable> model = loaded->plain();
    const auto is_fed = [&](const std::string& name) { return fed.contains(name); };
    if (!fed.empty()) without_gil([&] { model = loaded->taking(is_fed); });
    return model;
  }

  const Engine& engine() const {
    const auto* engine = dynamic_cast<const Engine*>(loaded->plain().get());
    require(engine != nullptr,
            "a compiled folder has no profile here; use `skerry bench --device qemu`");
    return *engine;
  }
};

template <bool is_path>
OpenModel open(const nb::bytes& given, int threads, bool optimize, const ChosenBackend* backend) {
  // The options read environment variables, which is safe only while the GIL is held.
  EngineOptions options{.threads = threads, .optimize = optimize, .grow_caches = true};
  if (backend != nullptr) {
    options.precision = backend->precision;
    options.device = backend->device;
  }
  OpenModel model;
  const ModelSource source = source_of(given, is_path);
  without_gil([&] { model.loaded = std::make_shared<LoadedModel>(source, options); });
  return model;
}

nb::list run(const OpenModel& model, const nb::list& names, const nb::dict& feeds) {
  const std::shared_ptr<const Runnable> chosen = model.taking(feeds);
  return run_on_feeds(
      chosen->info(), names, feeds, [&](const Tensors& inputs) { return chosen->run(inputs); },
      chosen->grows_caches());
}

nb::object describe_axis(const Dimension& axis) {
  if (axis.size >= 0) return nb::int_(axis.size);
  return axis.name.empty() ? nb::none() : text_to_python(axis.name);
}

nb::dict describe_value(const ValueInfo& value) {
  nb::dict result;
  result["name"] = text_to_python(value.name);
  result["dtype"] = text_to_python(name_of(value.dtype));
  result["shape"] = value.shape ? nb::object(list_of(*value.shape, describe_axis)) : nb::none();
  result["sequence"] = value.sequence;
  result["optional"] = value.optional;
  return result;
}

nb::dict describe_model(const OpenModel& model) {
  const ModelInfo& info = model.loaded->plain()->info();
  nb::dict result;
  result["inputs"] = list_of(info.inputs, describe_value);
  result["overridable"] = list_of(model.loaded->overridable(), [](const OverridableInput& input) {
    return describe_value(input.info);
  });
  result["outputs"] = list_of(info.outputs, describe_value);
  result["metadata"] = nb::make_tuple(
      text_to_python(info.producer), text_to_python(info.graph_name),
      text_to_python(info.graph_description), text_to_python(info.domain),
      text_to_python(info.description), info.version, dict_of(info.metadata, text_to_python));
  return result;
}

nb::dict profile(const OpenModel& model, const nb::dict& feeds) {
  Lenders lenders;
  const Tensors inputs =
      inputs_of(model.engine().info(), feeds, lenders, model.engine().grows_caches());
  Profile profile;
  without_gil([&] { profile = model.engine().profile(inputs); });
  return profile_to_python(profile);
}

nb::dict planning(const OpenModel& model) {
  const Engine::Planning planning = model.engine().planning();
  nb::dict result;
  result["plans"] = planning.plans;
  result["seconds"] = planning.seconds;
  return result;
}

nb::dict operators() {
  return dict_of(ops::families(), [](const auto& table) {
    return list_of(table, [](const ops::Definition& op) { return text_to_python(op.name); });
  });
}

nb::object isa_name(Isa isa) { return text_to_python(name_of(isa)); }

void bind(nb::module_& module) {
  // A session that is still alive at exit is no fault.
  nb::set_leak_warnings(false);

  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "skerry";
  error.attr("__doc__") = "A failure. Its message names the cause and the way out.";

  bind_arrays(module);
  bind_artifacts(module);
  bind_backends(module);
  bind_commands(module);
  bind_learner(module);
  bind_offload(module);
  bind_options(module);
  bind_outputs(module);
  bind_report(module);
  nb::class_<OpenModel>(module, "Model")
      .def("info", describe_model)
      .def("run", run, "names"_a, "feeds"_a)
      .def("split", [](const OpenModel& m) { return split_to_python(m.loaded->plain()); })
      .def("profile", profile, "feeds"_a)
      .def("planning", planning)
      .def("graph",
           [](const OpenModel& m) { return text_to_python(to_string(m.engine().graph())); })
      .def("threads", [](const OpenModel& m) { return m.engine().threads(); })
      .def("isa", [](const OpenModel& m) { return isa_name(m.engine().isa()); })
      .def("weight_bytes", [](const OpenModel& m) { return m.engine().weight_bytes(); });

  module.def("open_file", open<true>, "path"_a, "threads"_a, "optimize"_a,
             "backend"_a = nb::none());
  module.def("open_bytes", open<false>, "model"_a, "threads"_a, "optimize"_a,
             "backend"_a = nb::none());
  module.def("operators", operators);
  module.def("supported_isas", [] { return list_of(supported_isas(), isa_name); });
  module.def("version", [] { return text_to_python(version()); });
}

}  // namespace
}  // namespace skerry::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter
NB_MODULE(_core, module) { skerry::python::bind(module); }
