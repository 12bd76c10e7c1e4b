#include "jobs.h"
#include "core/runtime/inputs.h"

namespace skerry::python {

Tensors inputs_of(const ModelInfo& info, const nb::dict& feeds, Lenders& lenders) {
  Tensors inputs(info.inputs.size());
  for (const auto [name, value] : feeds) {
    const std::size_t index = input_index(info, text_from_python(name, "an input's name"));
    inputs[index] = tensor_from_python(nb::borrow(value), info.inputs[index], lenders);
  }
  return inputs;
}

nb::list run_on_feeds(const ModelInfo& info, const nb::list& names, const nb::dict& feeds,
                      FunctionRef<Tensors(const Tensors&)> run) {
  std::vector<std::size_t> wanted;
  for (const nb::handle name : names) {
    wanted.push_back(output_index(info, text_from_python(name, "an output's name")));
  }
  Lenders lenders;
  const Tensors inputs = inputs_of(info, feeds, lenders);
  Tensors outputs;
  without_gil([&] { outputs = run(inputs); });

  nb::list results;
  for (std::size_t i = 0; i < (wanted.empty() ? outputs.size() : wanted.size()); ++i) {
    results.append(tensor_to_python(outputs[wanted.empty() ? i : wanted[i]]));
  }
  return results;
}

ModelSource source_of(const nb::bytes& model, bool is_path) {
  if (is_path) return std::filesystem::path(text_from_python(model, "the path"));
  return std::as_bytes(std::span(model.c_str(), model.size()));
}

std::filesystem::path path_from_python(nb::handle path) {
  return path.is_none() ? "" : text_from_python(path, "a path");
}

std::vector<std::string> texts_from_python(nb::handle texts) {
  std::vector<std::string> result;
  for (const nb::handle text : texts) result.push_back(text_from_python(text, "each name"));
  return result;
}

nb::dict profile_to_python(const Profile& profile) {
  nb::list steps;
  for (const StepProfile& step : profile.steps) {
    nb::dict item;
    item["name"] = text_to_python(step.name);
    item["op"] = text_to_python(step.op);
    item["kernel"] = text_to_python(step.kernel);
    item["output_shape"] = shape_to_python(step.output_shape);
    item["macs"] = step.macs;
    item["bytes"] = step.bytes;
    item["seconds"] = step.seconds;
    steps.append(item);
  }
  nb::dict result;
  result["steps"] = steps;
  result["arena_bytes"] = profile.arena_bytes;
  return result;
}

FeedStream feeds_from_python(nb::handle iterator) {
  return [iterator](const ModelInfo& info) -> std::optional<Tensors> {
    const nb::gil_scoped_acquire gil;
    const nb::object item = nb::steal(PyIter_Next(iterator.ptr()));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    if (!item.is_valid()) return std::nullopt;
    nb::dict feed;
    if (nb::isinstance<nb::dict>(item)) {
      feed = nb::borrow<nb::dict>(item);
    } else {
      require(info.inputs.size() == 1 && nb::hasattr(item, "shape"),
              "expected a dict from each input's name to its array, but got {}", class_name(item));
      feed[text_to_python(info.inputs[0].name)] = item;
    }
    Lenders lenders;
    Tensors inputs;
    try {
      inputs = inputs_of(info, feed, lenders);
    } catch (const nb::python_error& error) {
      // As one of ours, it can be told which sample it is about.
      if (!error.matches(nb::module_::import_("skerry._core").attr("Error"))) throw;
      fail("{}", text_from_python(nb::str(error.value()), "a message"));
    }
    for (Tensor& input : inputs) {
      if (input.has_value()) input = input.clone();
    }
    return inputs;
  };
}

void PythonProgress::update(std::string_view task, std::int64_t done, std::int64_t total) {
  const nb::gil_scoped_acquire gil;
  sink_.attr("update")(text_to_python(task), done, total);
}

void PythonProgress::note(std::string_view text) {
  const nb::gil_scoped_acquire gil;
  const nb::error_scope pending;  // Such as Ctrl-C's, while a command says what it has saved
  sink_.attr("note")(text_to_python(text));
}

void PythonProgress::warn(std::string_view text) {
  const nb::gil_scoped_acquire gil;
  sink_.attr("warn")(text_to_python(text));
}

}  // namespace skerry::python
