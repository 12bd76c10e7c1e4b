// What the providers need of a model that is split between an accelerator and the CPU.

#include "module.h"

#include "core/base/text.h"
#include "quantize/model/network.h"
#include "targets/offload/compiler/compiler.h"
#include "targets/offload/compiler/split_model.h"
#include "tools/commands/compile/accelerator/report.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/compile/toolchain.h"
#include "tools/commands/run/output_files.h"

namespace skerry::python {
namespace {

struct Split {
  std::shared_ptr<const offload::SplitModel> model;
};

nb::tuple run_split(const Split& split, const nb::list& names, const nb::dict& feeds,
                    bool dumps_layers) {
  offload::HostTimes times;
  nb::list dumps;
  FileNames files;
  offload::SplitModel::SubgraphObserver watcher;
  if (dumps_layers) {
    watcher = [&](int subgraph, const std::string& layer, const Tensor& numbers,
                  const QuantParams& quant) {
      const nb::gil_scoped_acquire gil;
      nb::dict item;
      item["layer"] = text_to_python(layer);
      item["subgraph"] = subgraph;
      item["scale"] = quant.is_quantized() ? nb::object(nb::float_(quant.scale())) : nb::none();
      item["zero"] = quant.zero_point();
      item["file"] = text_to_python(files.claim(format("{:04}_{}", dumps.size(), layer), ".npy"));
      item["numbers"] = tensor_to_python(numbers.clone());
      dumps.append(item);
    };
  }
  const nb::list outputs =
      run_on_feeds(split.model->info(), names, feeds,
                   [&](const Tensors& inputs) { return split.model->run(inputs, times, watcher); });
  const nb::list parts = list_of(times.subgraph_seconds, [](double x) { return x; });
  return nb::make_tuple(outputs, nb::make_tuple(times.seconds, times.copy_seconds, parts), dumps);
}

nb::object report(const Split& split) {
  return text_to_python(json_of(split_report(split.model->plan(), SplitListing::subgraphs)).text());
}

nb::object identify(const nb::bytes& bytes, bool is_path) {
  const ModelSource source = source_of(bytes, is_path);
  std::string fingerprint;
  bool quantized = false;
  without_gil([&] {
    const Model model = load_model(source);
    fingerprint = offload::fingerprint(model);
    quantized = is_quantized(model.graph);
  });
  return nb::make_tuple(text_to_python(fingerprint), quantized);
}

nb::list nodes_to_python(const Graph& graph) {
  const auto names = [&](const ValueIds& ids) {
    nb::list list;
    for (const ValueId id : ids) {
      if (id != no_value) list.append(text_to_python(graph.values[id].name));
    }
    return list;
  };
  return list_of(graph.nodes, [&](const Node& node) {
    return nb::make_tuple(text_to_python(quantization::name_of(graph, node)),
                          text_to_python(node.op.name()), names(node.inputs), names(node.outputs));
  });
}

nb::object nodes(const nb::bytes& bytes, bool is_path, const nb::dict& given) {
  const ModelSource source = source_of(bytes, is_path);
  Lenders lenders;
  CompileOptions options;
  read_options(given, schema_of(options), lenders);
  const Target& target = *options.target;
  Model model;
  without_gil([&] { model = load_model(source); });
  const nb::list original = nodes_to_python(model.graph);
  without_gil([&] {
    Progress silent;
    fix_inputs(model.info, options.data.shapes, {});
    offload::prepare(
        model, {.target = target, .is_quantized = is_quantized(model.graph), .keeps_float = true},
        silent);
  });
  return nb::make_tuple(original, nodes_to_python(model.graph));
}

/// Python code asks what a target can do, and not which kind it is.
nb::dict describe_target(nb::handle name) {
  const Target& target = find_target(text_from_python(name, "the target"));
  const offload::Accelerator* chip = target.accelerator ? &target.accelerator() : nullptr;
  nb::dict result;
  result["name"] = text_to_python(target.name);
  result["bits"] =
      list_of(chip ? chip->bits : std::vector{8, 16, 32}, [](int bits) { return bits; });
  result["max_subgraphs"] = chip ? chip->max_subgraphs : 0;
  result["has_cost_model"] = chip != nullptr;
  result["has_qemu"] = target.qemu.has_value();
  result["writes_c"] = chip == nullptr;
  return result;
}

nb::dict accelerator(nb::handle name) {
  const Target& target = find_target(text_from_python(name, "the target"));
  Strings others;
  for (const Target& other : targets()) {
    if (other.accelerator != nullptr) others.emplace_back(other.name);
  }
  require(target.accelerator != nullptr,
          "{} has no accelerator; the providers take {}, and `skerry.compile` any target",
          target.name, join(others, " or "));
  return describe_target(name);
}

}  // namespace

nb::object split_to_python(const std::shared_ptr<const Runnable>& model) {
  Split split{std::dynamic_pointer_cast<const offload::SplitModel>(model)};
  return split.model ? nb::cast(std::move(split)) : nb::none();
}

void bind_offload(nb::module_& module) {
  nb::class_<Split>(module, "Split")
      .def("run", run_split, "names"_a, "feeds"_a, "dumps_layers"_a)
      .def("report", report)
      .def("source", [](const Split& split) { return text_to_python(split.model->plan().source); });
  module.def("accelerator", accelerator, "target"_a);
  module.def("target", describe_target, "target"_a.none());
  module.def("identify", identify, "model"_a, "is_path"_a);
  module.def("nodes", nodes, "model"_a, "is_path"_a, "options"_a);
}

}  // namespace skerry::python
