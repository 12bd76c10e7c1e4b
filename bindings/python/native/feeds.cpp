#include "module.h"

#include "core/runtime/inputs.h"

namespace skerry::python {

Tensors inputs_of(const ModelInfo& info, const nb::dict& feeds, Lenders& lenders,
                  bool takes_caches) {
  Tensors inputs(info.inputs.size());
  for (const auto [name, value] : feeds) {
    const std::size_t index = input_index(info, text_from_python(name, "an input's name"));
    if (takes_caches) inputs[index] = cache_from_python(value);
    if (inputs[index].has_value() && inputs[index].dtype() == info.inputs[index].dtype) continue;
    inputs[index] = tensor_from_python(nb::borrow(value), info.inputs[index], lenders);
  }
  return inputs;
}

nb::list run_on_feeds(const ModelInfo& info, const nb::list& names, const nb::dict& feeds,
                      FunctionRef<Tensors(const Tensors&)> run, bool takes_caches) {
  std::vector<std::size_t> wanted;
  for (const nb::handle name : names) {
    wanted.push_back(output_index(info, text_from_python(name, "an output's name")));
  }
  Lenders lenders;
  const Tensors inputs = inputs_of(info, feeds, lenders, takes_caches);
  Tensors outputs;
  without_gil([&] { outputs = run(inputs); });

  if (wanted.empty()) return list_of(outputs, tensor_to_python);
  return list_of(wanted, [&](std::size_t i) { return tensor_to_python(outputs[i]); });
}

nb::dict profile_to_python(const Profile& profile) {
  nb::dict result;
  result["steps"] = list_of(profile.steps, [](const StepProfile& step) {
    nb::dict item;
    item["name"] = text_to_python(step.name);
    item["op"] = text_to_python(step.op);
    item["kernel"] = text_to_python(step.kernel);
    item["output_shape"] = shape_to_python(step.output_shape);
    item["macs"] = step.macs;
    item["bytes"] = step.bytes;
    item["seconds"] = step.seconds;
    item["device"] = text_to_python(step.device);
    item["device_macs"] = step.device_macs;
    item["fallback"] = text_to_python(step.fallback);
    return item;
  });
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
      // As a C++ error, its message gets the number of the sample in front.
      if (!error.matches(nb::module_::import_("skerry._core").attr("Error"))) throw;
      fail("{}", text_from_python(nb::str(error.value()), "a message"));
    }
    for (Tensor& input : inputs) {
      if (input.has_value()) input = input.clone();
    }
    return inputs;
  };
}

}  // namespace skerry::python
