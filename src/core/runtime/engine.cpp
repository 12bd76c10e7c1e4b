#include "core/runtime/engine.h"

#include <set>

#include "core/backend/transfer.h"
#include "core/base/text.h"
#include "core/passes/pipeline.h"
#include "core/runtime/executor.h"
#include "core/runtime/inputs.h"

namespace skerry {
namespace {

std::string way_out(const Strings& unsupported, int opset) {
  if (opset > 0 && opset < oldest_opset)
    return format("convert it to opset {} or later with onnx.version_converter", oldest_opset);
  for (const std::string& op : unsupported) {
    if (op.starts_with("com.microsoft.nchwc.")) {
      return "ONNX Runtime saved it in a layout for one CPU, so use the original model, or save it "
             "with ORT_ENABLE_EXTENDED";
    }
  }
  return "export it without them, or define them as functions in the model";
}

void check_operators(const Model& model) {
  const int opset = model.info.opset;
  require(opset <= newest_opset,
          "it uses opset {}, but Skerry reads up to {}; export it with an older opset", opset,
          newest_opset);
  const Strings unsupported = passes::unsupported_operators(model.graph);
  if (unsupported.empty()) return;
  fail("it uses operators that Skerry does not support: {}; {}", join(unsupported),
       way_out(unsupported, opset));
}

std::size_t constant_bytes(const Graph& graph, std::set<Handle>& seen) {
  std::size_t bytes = 0;
  for (const Value& value : graph.values) {
    const Backend* home = value.role == Role::constant ? value.backend : nullptr;
    if (seen.insert(handle_of(value.data, home)).second) bytes += value.data.byte_size();
  }
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value))
        bytes += constant_bytes(**body, seen);
    }
  }
  return bytes;
}

}  // namespace

struct Engine::Impl {
  Impl(Model& model, const EngineOptions& options)
      : source(std::move(model.source)),
        info(std::move(model.info)),
        pool(options.pool ? options.pool : std::make_shared<ThreadPool>(options.threads)),
        isa(options.isa),
        host(make_cpu_backend(isa, *pool, options.precision)),
        device(options.device),
        state(options.shared_state ? options.shared_state : std::make_shared<StateStore>()),
        context{*host, options.optimize, device ? state.get() : nullptr, device.get(), pool.get()} {
  }

  Tensors run(std::span<const Tensor> inputs, Profiler* profiler) const {
    try {
      Tensors storage;
      inputs = as_declared(info, inputs, storage);
      if (device) check_homes(inputs);
      return executor->run(inputs, Executor::Outputs::own_memory, profiler);
    } catch (const Error& error) {
      fail("cannot run {}: {}", source, error.what());
    }
  }

  void check_homes(std::span<const Tensor> inputs) const {
    const Graph& graph = executor->graph();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool belongs_on_device = graph.values[graph.inputs[i]].backend != nullptr;
      require(inputs[i].size() == 0 || (inputs[i].bytes() == nullptr) == belongs_on_device,
              "the input '{}' should be in the memory of the {}", info.inputs[i].name,
              belongs_on_device ? "device" : "host");
    }
  }

  std::string source;
  ModelInfo info;
  std::shared_ptr<ThreadPool> pool;
  Isa isa;
  std::unique_ptr<Backend> host;
  std::shared_ptr<const Backend> device;
  std::shared_ptr<StateStore> state;
  ExecutionContext context;
  std::optional<Executor> executor;
};

Engine::Engine(Model model, const EngineOptions& options) {
  require(options.precision != Precision::bf16 || has_bf16(options.isa),
          "bf16 needs AVX-512 BF16, which this CPU lacks or SKERRY_ISA rules out; use fp32");
  const std::string source = model.source;
  try {
    check_operators(model);
    impl_ = std::make_unique<Impl>(model, options);
    verify(model.graph);
    for (Value& value : model.graph.values) {
      if (value.role == Role::state && !options.shared_state) value.data = value.data.clone();
    }
    for (const Index input : options.device_inputs)
      model.graph.values[model.graph.inputs.at(input)].backend = options.device.get();
    passes::compile(model.graph, {*impl_->host, options.optimize, options.device.get()});
    const bool may_grow = options.grow_caches && options.optimize && !options.device &&
                          std::ranges::count(model.graph.values, Role::state, &Value::role) == 0;
    impl_->executor.emplace(std::make_shared<Graph>(std::move(model.graph)), impl_->context,
                            may_grow);
  } catch (const Error& error) {
    fail("cannot load {}: {}", source, error.what());
  }
}

Engine::~Engine() = default;

const ModelInfo& Engine::info() const { return impl_->info; }
Tensors Engine::run(std::span<const Tensor> inputs) const { return impl_->run(inputs, nullptr); }
bool Engine::grows_caches() const { return impl_->executor->grows_caches(); }

Profile Engine::profile(std::span<const Tensor> inputs) const {
  Profile profile;
  run(inputs, profile);
  return profile;
}

Tensors Engine::run(std::span<const Tensor> inputs, Profile& profile) const {
  Profiler profiler(graph());
  Tensors outputs = impl_->run(inputs, &profiler);
  profile = std::move(profiler.profile);
  return outputs;
}

Profile Engine::outline(std::span<const Tensor> inputs) const {
  Tensors storage;
  inputs = as_declared(info(), inputs, storage);
  Profiler profiler(graph());
  const std::vector<Plan> plans = impl_->executor->outline(inputs);
  for (const Plan& plan : plans) profiler.add(plan, {});
  profiler.profile.complete = (plans.empty() ? 0 : plans.back().end) == std::ssize(graph().nodes);
  return std::move(profiler.profile);
}

int Engine::threads() const { return impl_->pool->threads(); }
Isa Engine::isa() const { return impl_->isa; }
std::string_view Engine::backend_name() const {
  return impl_->device ? impl_->device->name() : "cpu";
}
const Graph& Engine::graph() const { return impl_->executor->graph(); }
Tensor Engine::state(std::string_view name) const { return impl_->executor->state(name); }

std::size_t Engine::weight_bytes() const {
  std::set<Handle> seen;
  return constant_bytes(graph(), seen);
}

Engine::Planning Engine::planning() const {
  return {impl_->context.plans, impl_->context.planning_seconds};
}

}  // namespace skerry
