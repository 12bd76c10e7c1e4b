// ONNX Runtime's training artifacts. skerry/compat/ort has the public side.

#include "module.h"

#include "core/onnx/writer/writer.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/train/artifacts/files.h"
#include "tools/commands/train/command.h"
#include "train/artifacts/artifact_generator.h"
#include "train/artifacts/module.h"

namespace skerry::python {
namespace {

using training::Access;
using training::Module;
using training::OptimizerSettings;

void open_checkpoint(Checkpoint* place, nb::handle path) {
  const std::filesystem::path file = path_from_python(path);
  without_gil([&] { new (place) Checkpoint(load_checkpoint(file)); });
}

void save(const Checkpoint& checkpoint, nb::handle path, bool with_optimizer) {
  Checkpoint saved = checkpoint;
  if (!with_optimizer) saved.optimizer.reset();
  const std::filesystem::path file = path_from_python(path);
  without_gil([&] { save_checkpoint(saved, file); });
}

nb::object property_to_python(const Checkpoint::Property& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return text_to_python(*text);
  const auto* real = std::get_if<float>(&value);
  return real != nullptr ? nb::cast(*real) : nb::cast(std::get<Index>(value));
}

void set_property(Checkpoint& checkpoint, nb::handle name, nb::handle value) {
  using Property = Checkpoint::Property;
  const Property property = nb::isinstance<nb::int_>(value) ? Property(nb::cast<Index>(value))
                            : nb::isinstance<nb::float_>(value)
                                ? Property(static_cast<float>(nb::cast<double>(value)))
                                : Property(text_from_python(value, "a property"));
  checkpoint.properties[text_from_python(name, "a property's name")] = property;
}

void open_module(Module* place, nb::handle training, nb::handle eval, Checkpoint& checkpoint,
                 int threads, nb::handle backend, nb::handle precision, nb::handle sink) {
  const BackendChoice choice =
      parse_backend(text_from_python(backend, "backend"), text_from_python(precision, "precision"));
  PythonProgress progress(sink);
  ChosenBackend chosen;
  without_gil([&] { chosen = open_training_backend(choice, progress); });
  std::optional<Model> eval_graph;
  if (!eval.is_none()) eval_graph = load_onnx(path_from_python(eval));
  new (place) Module(load_onnx(path_from_python(training)), std::move(eval_graph), checkpoint,
                     threads, chosen.device);
}

void fetch(const Module& module, bool will_write) {
  without_gil([&] { module.trainable(will_write ? Access::write : Access::read); });
}

nb::list step(Module& module, const nb::dict& feeds, bool training) {
  return run_on_feeds(module.info(training), nb::list(), feeds, [&](const Tensors& inputs) {
    return training ? module.train_step(inputs) : module.eval_step(inputs);
  });
}

nb::list names(const std::vector<ValueInfo>& values) {
  return list_of(values, [](const ValueInfo& value) { return text_to_python(value.name); });
}

void export_model(const Module& module, nb::handle path, nb::handle outputs) {
  const std::filesystem::path file = path_from_python(path);
  const Strings wanted = texts_from_python(outputs);
  without_gil([&] { module.export_model(file, wanted); });
}

/// skerry/compat/ort/_training_artifacts.py has checked the types in `given`.
void generate(const nb::bytes& model, bool is_path, const nb::dict& given, nb::handle sink) {
  const training::ArtifactRequest request = {
      texts_from_python(given["trainable"]), texts_from_python(given["frozen"]),
      static_cast<training::ArtifactRequest::Loss>(nb::cast<int>(given["loss"])),
      texts_from_python(given["loss_inputs"]), texts_from_python(given["additional_outputs"])};
  const ModelSource source = source_of(model, is_path);
  const std::string stem = text_from_python(given["stem"], "the prefix");
  const std::string optimizer = text_from_python(given["optimizer"], "the optimizer");
  const bool nominal = nb::cast<bool>(given["nominal"]);
  PythonProgress progress(sink);
  without_gil([&] {
    training::Artifacts artifacts = generate_artifacts(load_model(source), request, progress);
    std::map<std::string, std::string> files;
    files["training_model.onnx"] = onnx_bytes(artifacts.training);
    files["eval_model.onnx"] = onnx_bytes(artifacts.eval);
    files["checkpoint"] = checkpoint_bytes(artifacts.checkpoint);
    artifacts.checkpoint.nominal = true;
    if (nominal) files["nominal_checkpoint"] = checkpoint_bytes(artifacts.checkpoint);
    using Kind = OptimizerSettings::Kind;
    const Kind kind = optimizer == "SGD" ? Kind::sgd : Kind::adamw;
    if (!optimizer.empty())
      files["optimizer_model.onnx"] = onnx_bytes(training::optimizer_graph(kind));
    write_artifacts(stem, files, files_read(source), progress);
  });
}

}  // namespace

void bind_artifacts(nb::module_& module) {
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def("__init__", open_checkpoint, "path"_a)
      .def("save", save, "path"_a, "with_optimizer"_a)
      .def("trainable", [](const Checkpoint& c) { return dict_of(c.trainable, tensor_to_python); })
      .def("frozen", [](const Checkpoint& c) { return dict_of(c.frozen, tensor_to_python); })
      .def("properties",
           [](const Checkpoint& c) { return dict_of(c.properties, property_to_python); })
      .def("set_property", set_property, "name"_a, "value"_a)
      .def("updates", [](const Checkpoint& c) { return c.optimizer ? c.optimizer->step : 0; })
      .def("set_initial_rate",
           [](Checkpoint& c, float rate) {
             if (c.optimizer) c.optimizer->rate = rate;
           })
      .def_rw("nominal", &Checkpoint::nominal);
  nb::class_<OptimizerSettings>(module, "OptimizerGraph")
      .def("__init__", [](OptimizerSettings* place, nb::handle path) {
        new (place) OptimizerSettings(training::read_optimizer(load_onnx(path_from_python(path))));
      });
  nb::class_<Module>(module, "Module")
      .def("__init__", open_module, "training"_a, "eval"_a.none(), "checkpoint"_a, "threads"_a,
           "backend"_a, "precision"_a, "sink"_a, nb::keep_alive<1, 4>())
      .def("fetch", fetch, "will_write"_a)
      .def("step", step, "feeds"_a, "training"_a)
      .def("reset_gradients", &Module::reset_gradients)
      .def("use_optimizer", &Module::use_optimizer)
      .def("update", [](Module& m, float rate) { without_gil([&] { m.update(rate); }); })
      .def("recompile", &Module::recompile)
      .def("export", export_model, "path"_a, "outputs"_a)
      .def("inputs", [](const Module& m, bool training) { return names(m.info(training).inputs); })
      .def("outputs",
           [](const Module& m, bool training) { return names(m.info(training).outputs); })
      .def("parameters",
           [](const Module& m) { return list_of(m.parameter_names(), text_to_python); })
      .def("gradients",
           [](const Module& m) { return gradients_to_python(m.trainable(Access::read)); });
  module.def("generate_artifacts", generate, "model"_a, "is_path"_a, "options"_a, "sink"_a);
}

}  // namespace skerry::python
