#include "targets/offload/compiler/split_model.h"

#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "core/graph/bare_model.h"
#include "core/onnx/onnx.h"
#include "core/passes/portable/portable.h"
#include "core/platform/files/blob.h"
#include "core/runtime/inputs.h"
#include "targets/common/checksum.h"
#include "targets/common/plan_json.h"
#include "targets/offload/units.h"

namespace skerry::offload {

SplitModel::SplitModel(SplitPlan plan, Model model,
                       FunctionRef<std::string(const std::string&)> read,
                       const EngineOptions& options)
    : plan_(std::move(plan)),
      info_(model.info),
      pool_(options.pool ? options.pool : std::make_shared<ThreadPool>(options.threads)) {
  EngineOptions shared = options;
  shared.pool = pool_;
  Graph& graph = model.graph;
  const auto cpu_backend = make_cpu_backend(options.isa, *shared.pool);

  passes::make_portable(graph, {.host = *cpu_backend, .optimize = false});

  std::map<std::string, ValueId> ids;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id)
    ids.try_emplace(printable(graph.values[id].name), id);
  const auto named = [&](const Strings& names) {
    return mapped(names, [&](const std::string& name) {
      require(ids.contains(name), "the model has no tensor '{}'; compile it again", name);
      return ids[name];
    });
  };
  for (const Stage& stage : plan_.stages) {
    LoadedStage& step =
        steps_.emplace_back(stage.subgraph, named(stage.inputs), named(stage.outputs));
    Graph part = part_of(graph, step.inputs, step.outputs);
    if (!stage.is_offloaded || plan_.analysis.is_float) {
      step.engine = std::make_unique<Engine>(bare_model(std::move(part), model.source), shared);
      continue;
    }
    const std::string binary = stage.file.empty() ? "" : read(stage.file);
    require(crc_of(binary) == stage.file_crc,
            "'{}' is damaged, or from another compilation; compile the model again", stage.file);
    passes::join_spelled_out(part, {.host = *cpu_backend, .optimize = false});
    const std::vector<Unit> units = find_units(part);
    const auto all = mapped(units, [](const Unit& unit) { return &unit; });
    step.emulator =
        plan_.target->accelerator().open(subnet_of(all, part.inputs, part.outputs), binary);
  }
  inputs_ = graph.inputs;
  outputs_ = graph.outputs;
  constant_outputs_.resize(graph.values.size());
  for (const ValueId id : graph.outputs) constant_outputs_[id] = graph.values[id].data;
  std::set<ValueId> needed(outputs_.begin(), outputs_.end());
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const ValueId id : step->inputs) {
      if (needed.insert(id).second) step->last_reads.push_back(id);
    }
  }
}

Tensors SplitModel::run(std::span<const Tensor> inputs) const {
  HostTimes times;
  return run(inputs, times, {});
}

Tensors SplitModel::run(std::span<const Tensor> inputs, HostTimes& times,
                        const SubgraphObserver& watcher) const {
  const Stopwatch whole;
  check_inputs(info_, inputs);
  times = {std::vector<double>(plan_.analysis.subgraphs.size())};
  Tensors values = constant_outputs_;
  for (std::size_t i = 0; i < inputs.size(); ++i) values[inputs_[i]] = inputs[i];
  std::set<ValueId> own;
  for (const LoadedStage& step : steps_) {
    check_interrupt();
    const Tensors given = mapped(step.inputs, [&](ValueId id) { return values[id]; });
    offload::LayerObserver watch;
    if (watcher) watch = std::bind_front(watcher, step.subgraph);
    const Stopwatch part;
    Tensors results =
        step.engine ? step.engine->run(given) : step.emulator->run(given, *pool_, watch);
    (step.subgraph < 0 ? times.copy_seconds : times.subgraph_seconds.at(step.subgraph)) +=
        part.seconds();
    for (std::size_t i = 0; i < results.size(); ++i) {
      // An emulator's result may alias its input, so only an engine's result is returned without a
      // copy.
      if (step.engine) own.insert(step.outputs[i]);
      values[step.outputs[i]] = std::move(results[i]);
    }
    for (const ValueId id : step.last_reads) values[id] = {};
  }
  Tensors outputs;
  for (const ValueId id : outputs_)
    outputs.push_back(own.erase(id) > 0 || !values[id].has_value() ? values[id]
                                                                   : values[id].clone());
  times.seconds = whole.seconds();
  return outputs;
}

std::shared_ptr<const CompiledModel> open_folder(const StoredFolder& folder) {
  require(folder.device != Device::qemu,
          "'{}' is for an accelerator, which QEMU lacks; without --device it is emulated here",
          folder.path.string());
  SplitPlan plan = plan_from(folder.target, folder.plan);
  const std::filesystem::path model = folder.path / compiled_model_file;
  require(crc_of(as_text(Blob::map(model).bytes())) == plan.model_crc,
          "'{}' is damaged, or from another compilation; compile the model again", model.string());
  const auto read = [&](const std::string& name) {
    return contents_of(folder.path / "build" / std::filesystem::path(name).filename());
  };
  try {
    return std::make_shared<SplitModel>(std::move(plan), load_onnx(model), read, folder.options);
  } catch (const Error& error) {
    fail("cannot open '{}': {}", folder.path.string(), error.what());
  }
}

}  // namespace skerry::offload
