#include "core/runtime/executor.h"

#include <array>
#include <map>
#include <utility>

#include "core/backend/compute.h"
#include "core/backend/transfer.h"
#include "core/base/interrupt.h"
#include "core/base/stopwatch.h"
#include "core/graph/cache_memory.h"
#include "core/ops/inference.h"
#include "core/passes/pipeline.h"
#include "core/platform/thread_pool.h"
#include "core/runtime/device_workspace.h"

namespace skerry {
namespace {

constexpr int max_deferred_depth = 16;

int chain_threads(const ExecutionContext& context) {
  return context.optimize && context.pool != nullptr ? context.pool->threads() : 0;
}

/// The facts of one call of a node.
class InputFacts final : public ops::Facts {
 public:
  InputFacts(const Graph& graph, const Node& node, std::span<const Tensor* const> inputs)
      : graph_(graph), ids_(node.inputs), inputs_(inputs) {
    types_.reserve(inputs.size());
    for (const Tensor* input : inputs)
      types_.push_back(input != nullptr ? type_of(*input) : Type());
  }

  const Type& type(ValueId id) override { return types_[position(id)]; }
  const Type& type_at_load(ValueId id) override { return graph_.values[id].type; }
  const Tensor* value(ValueId id) override {
    const Tensor* input = inputs_[position(id)];
    return input->capacity() > 0 ? nullptr : input;
  }

 private:
  Index position(ValueId id) const { return std::ranges::find(ids_, id) - ids_.begin(); }

  const Graph& graph_;
  const ValueIds& ids_;
  std::span<const Tensor* const> inputs_;
  std::vector<Type> types_;
};

/// What a caller may be given of a tensor whose memory is shared. Nobody writes to the rows that a
/// growing cache has.
Tensor for_caller(const Tensor& tensor) {
  if (tensor.capacity() > 0) return tensor;
  return is_cache(tensor) ? as_cache(tensor.clone()) : tensor.clone();
}

}  // namespace

/// The memory of one run. It is kept for the next, which then allocates only its outputs.
struct Executor::Workspace {
  Workspace(const Graph& graph, const ExecutionContext& context)
      : values(graph.values.size()),
        owned(values.size()),
        fresh(values.size()),
        is_updated(graph.updates.size()) {
    if (context.device != nullptr)
      device = make_device_workspace(graph, *context.device, *context.pool);
  }

  void hold(ValueId id, Tensor tensor, bool is_fresh) {
    owned[id] = std::move(tensor);
    fresh[id] = is_fresh;
    point(id, owned[id]);
  }

  void point(ValueId id, const Tensor& tensor) {
    values[id] = &tensor;
    touched.push_back(id);
  }

  /// Frees a value after its last use.
  void release(ValueId id) {
    if (owned[id].has_value()) owned[id] = {};
  }

  void clear() {
    for (const ValueId id : touched) {
      values[id] = nullptr;
      release(id);
      fresh[id] = false;
    }
    touched.clear();
    is_updated.assign(is_updated.size(), false);
  }

  /// Memory for a large output: that of one of the last two runs, if the caller has let go of it.
  /// Two, since a loop drops one result only when it has the next.
  Tensor recycled(ValueId id, DType dtype, const Shape& shape) {
    auto& [newer, older] = lent[id];
    for (Tensor* tensor : {&newer, &older}) {
      if (!tensor->has_value() || tensor->owner().use_count() > 1) continue;
      if (tensor->shape() == shape) return *tensor;
      *tensor = {};
    }
    if (newer.has_value()) older = std::move(newer);
    return newer = Tensor(dtype, shape);
  }

  std::vector<const Tensor*> values;  // Null for constants, and inside a segment
  Tensors owned;
  std::vector<bool> fresh;  // Whether nothing else shares the memory of `owned`
  ValueIds touched;
  std::vector<bool> is_updated;  // For each update of state: whether a plan has copied it
  std::vector<Handle> buffers;
  std::vector<Frame> frames;  // Of a chain
  std::map<ValueId, std::pair<Tensor, Tensor>> lent;

  Buffer arena;
  Index arena_bytes = -1;
  std::unique_ptr<DeviceWorkspace> device;

  Tensors state;           // Where the store had each state,
  Index state_moves = -1;  // after this many moves
};

/// An idle workspace, with the inputs and state in it, for the length of a run.
class Executor::Lease {
 public:
  Lease(const Executor& executor, std::span<const Tensor> inputs) : executor_(executor) {
    const Graph& graph = executor.graph();
    require(inputs.size() == graph.inputs.size(), "a graph takes {} inputs, but got {}",
            graph.inputs.size(), inputs.size());
    if (const std::scoped_lock lock(brief_mutex(&executor.idle_)); !executor.idle_.empty()) {
      work = std::move(executor.idle_.back());
      executor.idle_.pop_back();
    }
    if (!work) work = std::make_unique<Workspace>(graph, executor.context_);
    StateStore* store = executor.context_.state;
    if (store != nullptr && work->state_moves != store->moves()) {
      work->state.clear();
      for (const ValueId id : executor.state_)
        work->state.push_back(store->on(graph.values[id].backend, graph.values[id].data));
      work->state_moves = store->moves();
    }
    if (store != nullptr && !graph.updates.empty()) store->note_update();
    for (std::size_t i = 0; const ValueId id : graph.inputs) {
      const Tensor& input = inputs[i++];
      if (input.capacity() > 0 && !executor.code_.caches[id]) {
        work->hold(id, input.clone(), false);
      } else {
        work->point(id, input);
      }
    }
    for (std::size_t i = 0; const ValueId id : executor.state_)
      work->point(id, store != nullptr ? work->state[i++] : graph.values[id].data);
  }

  ~Lease() {
    work->clear();
    const std::scoped_lock lock(brief_mutex(&executor_.idle_));
    executor_.idle_.push_back(std::move(work));
  }

  std::unique_ptr<Workspace> work;

 private:
  const Executor& executor_;
};

class Executor::Call final : public ops::Evaluation {
 public:
  Call(const Node& node, const Tensors& inputs, const NodeCache& cache, StepProfile* step)
      : Evaluation(node, inputs), cache_(cache), step_(step) {}

  Tensors run(std::string_view attribute, Tensors arguments) const override {
    const auto found = cache_.subgraphs.find(attribute);
    require(found != cache_.subgraphs.end(), "the subgraph '{}' is missing", attribute);
    arguments.insert(arguments.end(), inputs.end() - node.captures, inputs.end());
    check_interrupt();
    return found->second.consume(std::move(arguments), step_);
  }

 private:
  const NodeCache& cache_;
  StepProfile* step_;
};

/// A deferred node, compiled for some concrete inputs.
struct Executor::Rewrite {
  std::vector<TensorKey> keys;
  std::unique_ptr<Executor> executor;
};

Executor::Executor(Subgraph compiled, ExecutionContext& context, bool grows_caches, int depth)
    : code_(std::move(compiled), grows_caches),
      context_(context),
      depth_(depth),
      caches_(std::make_unique<NodeCache[]>(code_.size())) {
  for (int i = 0; i < code_.size(); ++i) {
    for (const Attribute& attribute : graph().nodes[i].attributes) {
      const auto* body = std::get_if<Subgraph>(&attribute.value);
      if (body == nullptr || graph().nodes[i].deferred) continue;
      const bool passes_caches = grows_caches && graph().nodes[i].op == Op::If;
      caches_[i].subgraphs.try_emplace(attribute.name, *body, context, passes_caches, depth);
    }
  }
  for (ValueId id = 0; id < std::ssize(graph().values); ++id) {
    if (graph().values[id].role == Role::state) state_.push_back(id);
  }
}

Executor::~Executor() = default;

Tensors Executor::run(std::span<const Tensor> inputs, Outputs outputs, Profiler* profiler) const {
  std::unique_lock turn(state_mutex_, std::defer_lock);
  if (!graph().updates.empty()) turn.lock();
  const Lease lease(*this, inputs);
  return run_in(*lease.work, outputs, profiler);
}

Tensors Executor::consume(Tensors inputs, StepProfile* outer) const {
  const Lease lease(*this, inputs);
  for (std::size_t i = 0; const ValueId id : graph().inputs) {
    Tensor& input = inputs[i++];
    if (lease.work->values[id] == &input) lease.work->hold(id, std::move(input), false);
  }
  if (outer == nullptr) return run_in(*lease.work, Outputs::may_alias, nullptr);
  Profiler profiler(graph());
  Tensors outputs = run_in(*lease.work, Outputs::may_alias, &profiler);
  profiler.add_to(*outer);
  return outputs;
}

Tensors Executor::run_in(Workspace& work, Outputs outputs, Profiler* profiler) const {
  for (int position = 0; position < code_.size();) {
    const auto plan = plan_for(position, work);
    if (plan && plan->end > position) {
      execute(plan, work, profiler);
      position = plan->end;
    } else {
      if (plan || !run_unplanned(position, work, profiler)) run_alone(position, work, profiler);
      release_inputs(position++, work);
    }
  }

  Tensors results;
  results.reserve(graph().outputs.size());  // `work` points into it
  for (const ValueId id : graph().outputs) {
    const Tensor& tensor = value_of(id, work);
    if (work.fresh[id]) {
      work.fresh[id] = false;
      work.values[id] = &results.emplace_back(std::move(work.owned[id]));
    } else {
      results.push_back(outputs == Outputs::own_memory ? for_caller(tensor) : tensor);
    }
  }
  update_state(work);
  return results;
}

const Tensor& Executor::value_of(ValueId id, const Workspace& work) const {
  return work.values[id] != nullptr ? *work.values[id] : graph().values[id].data;
}

std::vector<Plan> Executor::outline(std::span<const Tensor> inputs) const {
  Workspace work(graph(), context_);
  for (std::size_t i = 0; i < inputs.size(); ++i) work.point(graph().inputs[i], inputs[i]);
  for (const ValueId id : state_) work.point(id, graph().values[id].data);
  std::vector<Plan> plans;
  for (int position = 0; position < code_.size(); position = plans.back().end) {
    Plan plan = make_plan(code_, position, work.values, context_.host, Purpose::outline,
                          chain_threads(context_));
    if (plan.end == position) break;
    for (const Plan::Export& out : plan.exports) {
      work.hold(out.id,
                out.known.has_value() ? out.known : Tensor::view(out.dtype, out.shape, nullptr),
                false);
    }
    plans.push_back(std::move(plan));
  }
  return plans;
}

std::shared_ptr<const Plan> Executor::plan_for(int begin, const Workspace& work) const {
  if (!code_.instructions[begin].is_plannable) return nullptr;
  const auto make = [&] {
    const Stopwatch watch;
    Plan plan =
        make_plan(code_, begin, work.values, context_.host, Purpose::run, chain_threads(context_));
    ++context_.plans;
    context_.planning_seconds += watch.seconds();
    return plan;
  };
  return caches_[begin].plans.get([&](const Plan& plan) { return plan.fits(work.values); }, make);
}

Tensor Executor::memory_for(ValueId id, DType dtype, const Shape& shape, Workspace& work) const {
  if (code_.homes[id] != nullptr) return work.device->memory_for(id, dtype, shape);
  // From this size on, malloc maps new pages each time, and clearing them can outlast the run.
  constexpr Index least_recycled_bytes = 32 << 20;
  const bool is_large_output = dtype != DType::string &&
                               element_count(shape) * size_of(dtype) >= least_recycled_bytes &&
                               std::ranges::count(graph().outputs, id) > 0;
  return is_large_output ? work.recycled(id, dtype, shape) : Tensor(dtype, shape);
}

std::vector<double> Executor::call_kernels(const Plan& plan, Workspace& work, bool is_timed) const {
  if (work.arena_bytes < plan.arena_bytes) {
    work.arena = {};  // Freed first, so that the old and the new one are never both held
    work.arena_bytes = -1;
    work.arena = context_.host.allocate(plan.arena_bytes);
    work.arena_bytes = plan.arena_bytes;
  }
  work.buffers[Plan::arena_buffer] = work.arena.get();
  std::vector<double> seconds(is_timed ? plan.steps.size() : 0);
  const Chain* chain = nullptr;
  std::array<std::size_t, Chain::most_links> links{};
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    check_interrupt();
    const Plan::Step& step = plan.steps[i];
    const Frame frame = plan.frame_of(step, context_.host, work.buffers.data());
    if (step.chain) {
      chain = step.chain.get();
      work.frames.clear();
    }
    if (step.is_link) {
      links[work.frames.size()] = i;
      work.frames.push_back(frame);
      if (std::ssize(work.frames) < chain->size()) continue;
      std::array<double, Chain::most_links> times{};
      chain->run(*context_.pool, work.frames, work.frames[0].scratch_memory,
                 std::span(times).first(is_timed ? chain->size() : 0));
      for (int k = 0; is_timed && k < chain->size(); ++k) seconds[links[k]] = times[k];
      continue;
    }
    const auto watch = is_timed ? std::optional(Stopwatch()) : std::nullopt;
    try {
      step.kernel(frame);
    } catch (const Error& error) {
      fail("{}: {}", describe(graph().nodes[step.node]), error.what());
    }
    if (watch) seconds[i] = watch->seconds();
  }
  return seconds;
}

void Executor::execute(const std::shared_ptr<const Plan>& shared, Workspace& work,
                       Profiler* profiler) const {
  const Plan& plan = *shared;
  // A device's plan gets no address of the host: those change, and its recordings go by them.
  work.buffers = plan.buffers;
  for (const Plan::Import& import : plan.imports) {
    if (code_.homes[import.id] == plan.device)
      work.buffers[import.buffer] = handle_of(*work.values[import.id], plan.device);
  }
  for (const Plan::Export& out : plan.exports) {
    if (out.known.has_value()) {
      work.hold(out.id, out.known, false);
      continue;
    }
    if (out.state != no_value) {
      work.point(out.id, *work.values[out.state]);
    } else {
      work.hold(out.id, memory_for(out.id, out.dtype, out.shape, work), true);
    }
    if (out.buffer != 0) work.buffers[out.buffer] = handle_of(*work.values[out.id], plan.device);
  }

  const std::vector<double> seconds =
      plan.device != nullptr
          ? work.device->replay(shared, work.buffers, work.values, profiler != nullptr)
          : call_kernels(plan, work, profiler != nullptr);
  if (profiler != nullptr) profiler->add(plan, seconds);
  for (const int update : plan.copied_updates) work.is_updated[update] = true;

  // Kernels move strings as views of the imports' text.
  for (const Plan::Export& out : plan.exports) {
    if (out.dtype == DType::string) work.hold(out.id, work.values[out.id]->clone(), true);
  }
  for (const Plan::Import& import : plan.imports) {
    if (code_.last_use[import.id] < plan.end) work.release(import.id);
  }
}

void Executor::run_alone(int position, Workspace& work, Profiler* profiler) const {
  const Node& node = graph().nodes[position];
  const auto watch = profiler != nullptr ? std::optional(Stopwatch()) : std::nullopt;
  Tensors inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    if (id == no_value) {
      inputs.emplace_back();
    } else if (const Backend* device = code_.homes[id]) {
      inputs.push_back(copy_to(nullptr, value_of(id, work), device));
    } else {
      const Tensor& input = value_of(id, work);
      const bool is_captured = node.op == Op::If && !inputs.empty();
      inputs.push_back(code_.caches[id] && !is_captured ? dense(input) : input);
      work.fresh[id] = false;
    }
  }

  // With a device, a profile must tell on which side the work within the node is done.
  StepProfile step;
  const bool looks_within = profiler != nullptr && context_.device != nullptr;
  Tensors outputs = evaluate(position, inputs, looks_within ? &step : nullptr);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.backend != nullptr) {
      Tensor there = memory_for(node.outputs[i], outputs[i].dtype(), outputs[i].shape(), work);
      copy_elements(outputs[i], nullptr, there, node.backend);
      outputs[i] = std::move(there);
    } else if (!state_.empty()) {
      // State changes in place, so an output must not go on sharing its memory.
      outputs[i] = outputs[i].clone();
    }
    work.hold(node.outputs[i], outputs[i], false);
  }
  if (watch) {
    step.seconds = watch->seconds();
    profiler->add(node, inputs, outputs, std::move(step));
  }
}

/// Binds and calls the kernel of a primitive that is kept out of plans. False if the node is not
/// one, or has to be rewritten for these inputs.
bool Executor::run_unplanned(int position, Workspace& work, Profiler* profiler) const {
  const auto& [node, definition, op, is_plannable] = code_.instructions[position];
  if (!op || definition.form != ops::Form::primitive) return false;
  const auto watch = profiler != nullptr ? std::optional(Stopwatch()) : std::nullopt;
  std::vector<const Tensor*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    inputs.push_back(id != no_value ? &value_of(id, work) : nullptr);
    if (id != no_value &&
        (!inputs.back()->has_value() || inputs.back()->dtype() == DType::sequence))
      return false;
  }
  InputFacts facts(graph(), node, inputs);
  if (ops::needs_widening(definition, ops::Operands(node, facts))) return false;
  Needs needs;
  Tensors outputs;
  try {
    const std::vector<Type> types = ops::infer_outputs(*op, node, facts);
    if (!std::ranges::all_of(types, &Type::concrete)) return false;
    if (auto sizes = types.size() == 1 ? ops::tracked_value(types[0]) : std::nullopt) {
      outputs.push_back(std::move(*sizes));
    } else {
      const bool grows =
          std::ranges::any_of(node.outputs, [&](ValueId id) { return code_.caches[id]; });
      outputs = compute(context_.host, *op, node, facts, types, inputs, grows, needs);
    }
  } catch (const NotYetKnown&) {
    return false;
  } catch (const Error& error) {
    ops::fail_at(node, [&](ValueId id) { return facts.type(id); }, error);
  }
  if (watch) {
    Tensors read;
    for (const Tensor* input : inputs) read.push_back(input != nullptr ? *input : Tensor());
    profiler->add(
        node, read, outputs,
        {.kernel = std::string(needs.kernel), .macs = needs.macs, .seconds = watch->seconds()});
  }
  const bool is_view = needs.view_offset >= 0;
  if (is_view) work.fresh[node.inputs[0]] = false;
  for (std::size_t i = 0; const ValueId id : node.outputs) {
    Tensor& output = outputs[i++];
    work.hold(id, code_.caches[id] ? std::move(output) : dense(output), !is_view);
  }
  return true;
}

void Executor::release_inputs(int position, Workspace& work) const {
  for (const ValueId id : graph().nodes[position].inputs) {
    if (id != no_value && code_.last_use[id] == position) work.release(id);
  }
}

/// Runs one node on the host, outside any plan.
Tensors Executor::evaluate(int position, const Tensors& inputs, StepProfile* step) const {
  const auto& [node, definition, op, is_plannable] = code_.instructions[position];
  if (!op || definition.form != ops::Form::eager || ops::needs_widening(definition, inputs))
    return run_deferred(position, inputs, step);
  try {
    Tensors outputs = op->evaluate(Call(node, inputs, caches_[position], step));
    require(outputs.size() >= node.outputs.size(),
            "it has {} outputs, which is more than it can give", node.outputs.size());
    return outputs;
  } catch (const Error& error) {
    const ValueIds& ids = node.inputs;
    const auto type = [&](ValueId id) {
      return type_of(inputs[std::ranges::find(ids, id) - ids.begin()]);
    };
    ops::fail_at(node, type, error);
  }
}

Tensors Executor::run_deferred(int position, const Tensors& inputs, StepProfile* step) const {
  const auto make = [&] {
    Node node = graph().nodes[position];
    // A device's node is here because no plan of the device could hold it.
    const Backend* device = std::exchange(node.backend, nullptr) ? nullptr : context_.device;
    require(depth_ < max_deferred_depth, "{} cannot be planned", describe(node));
    Rewrite rewrite{{inputs.begin(), inputs.end()}};
    const auto alone = std::make_shared<Graph>();
    for (const Tensor& input : inputs) alone->add_input("", type_of(input));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      ValueId& id = node.inputs[i];
      if (id == no_value) continue;
      id = graph().values[id].role == Role::constant ? alone->add_constant(inputs[i])
                                                     : alone->inputs[i];
    }
    for (ValueId& id : node.outputs) id = alone->add_value({});
    alone->outputs = node.outputs;
    alone->nodes.push_back(std::move(node));

    // A graph's inputs are its first values, before and after each pass.
    const auto input_value = [&](ValueId id) {
      Tensor& elements = rewrite.keys[id].elements;
      if (!elements.has_value()) elements = inputs[id].clone();
      return &elements;
    };
    passes::compile(*alone, {.host = context_.host,
                             .optimize = context_.optimize,
                             .device = device,
                             .is_nested = true,
                             .input_value = input_value});
    rewrite.executor = std::make_unique<Executor>(alone, context_, false, depth_ + 1);
    return rewrite;
  };
  const auto fits = [&](const Rewrite& rewrite) {
    return std::ranges::equal(rewrite.keys, inputs, &TensorKey::matches);
  };
  return caches_[position].rewrites.get(fits, make)->executor->consume(inputs, step);
}

void Executor::update_state(const Workspace& work) const {
  // All new values are read before any is written, since one may be another's old value.
  std::vector<std::pair<ValueId, Tensor>> pending;
  for (std::size_t i = 0; const auto& [id, source] : graph().updates) {
    if (work.is_updated[i++]) continue;
    const Tensor& state = *work.values[id];
    const Tensor& value = value_of(source, work);
    if (&value == &state) continue;
    if (!TensorKey(state).matches(value)) {
      fail("the state '{}' is {}, but its new value is {}", graph().values[id].name,
           type_text(state), type_text(value));
    }
    pending.emplace_back(id, copy_to(code_.homes[id], value, code_.homes[source]));
  }
  // In place, since other engines may share the memory.
  for (const auto& [id, value] : pending)
    copy_elements(value, code_.homes[id], *work.values[id], code_.homes[id]);
}

Tensor Executor::state(std::string_view name) const {
  const std::scoped_lock lock(state_mutex_);
  for (const ValueId id : state_) {
    const Value& state = graph().values[id];
    if (state.name != name) continue;
    return context_.state != nullptr ? context_.state->read(state.data) : state.data.clone();
  }
  fail("there is no state named '{}'", name);
}

}  // namespace skerry
