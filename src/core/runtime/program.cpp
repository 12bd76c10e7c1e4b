#include "core/runtime/program.h"

#include <chrono>
#include <utility>

#include "core/base/interrupt.h"
#include "core/ops/compute.h"
#include "core/passes/pipeline.h"
#include "core/platform/memory.h"

namespace skerry {
namespace {

constexpr int max_deferred_depth = 16;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

/// The memory of one run. It is kept for the next, which then allocates only its outputs.
struct Program::Workspace {
  explicit Workspace(std::size_t count) : values(count), owned(count), fresh(count) {}

  void hold(ValueId id, Tensor tensor, bool is_fresh) {
    owned[id] = std::move(tensor);
    fresh[id] = is_fresh;
    point(id, owned[id]);
  }

  void point(ValueId id, const Tensor& tensor) {
    values[id] = &tensor;
    touched.push_back(id);
  }

  void clear() {
    for (const ValueId id : touched) {
      values[id] = nullptr;
      owned[id] = {};
      fresh[id] = false;
    }
    touched.clear();
  }

  std::vector<const Tensor*> values;  // Null for constants, and inside a segment
  Tensors owned;
  std::vector<bool> fresh;  // Whether nothing else shares the memory of `owned`
  ValueIds touched;
  std::vector<Handle> bases;
  std::shared_ptr<std::byte> arena;
  Index arena_bytes = -1;
};

/// An idle workspace, with the inputs and state in it, for the length of a run.
class Program::Lease {
 public:
  Lease(const Program& program, std::span<const Tensor> inputs) : program_(program) {
    const Graph& graph = program.graph();
    require(inputs.size() == graph.inputs.size(), "a graph takes {} inputs, but got {}",
            graph.inputs.size(), inputs.size());
    if (const std::scoped_lock lock(brief_mutex(&program.idle_)); !program.idle_.empty()) {
      work = std::move(program.idle_.back());
      program.idle_.pop_back();
    }
    if (!work) work = std::make_unique<Workspace>(graph.values.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) work->point(graph.inputs[i], inputs[i]);
    for (const auto& [id, tensor] : program.state_) work->point(id, tensor);
  }

  ~Lease() {
    work->clear();
    const std::scoped_lock lock(brief_mutex(&program_.idle_));
    program_.idle_.push_back(std::move(work));
  }

  std::unique_ptr<Workspace> work;

 private:
  const Program& program_;
};

class Program::Call final : public ops::Evaluation {
 public:
  Call(const Node& node, const Tensors& inputs, const Station& station)
      : Evaluation(node, inputs), station_(station) {}

  Tensors run(std::string_view attribute, Tensors arguments) const override {
    const auto found = station_.subgraphs.find(attribute);
    require(found != station_.subgraphs.end(), "the subgraph '{}' is missing", attribute);
    arguments.insert(arguments.end(), inputs.end() - node.captures, inputs.end());
    check_interrupt();
    return found->second.consume(std::move(arguments));
  }

 private:
  const Station& station_;
};

/// A deferred node, compiled for some concrete inputs.
struct Program::Rewrite {
  std::vector<Expectation> expected;
  std::unique_ptr<Program> program;
};

Program::Program(Subgraph compiled, Machine& machine, int depth)
    : code_(std::move(compiled)),
      machine_(machine),
      depth_(depth),
      stations_(std::make_unique<Station[]>(code_.size())) {
  for (int i = 0; i < code_.size(); ++i) {
    for (const Attribute& attribute : graph().nodes[i].attributes) {
      const auto* body = std::get_if<Subgraph>(&attribute.value);
      if (body == nullptr || graph().nodes[i].deferred) continue;
      stations_[i].subgraphs.try_emplace(attribute.name, *body, machine, depth);
    }
  }
  for (ValueId id = 0; id < std::ssize(graph().values); ++id) {
    if (graph().values[id].role == Role::state) state_[id] = graph().values[id].data;
  }
}

Program::~Program() = default;

Tensors Program::run(std::span<const Tensor> inputs, Outputs outputs, Profiler* profiler) const {
  std::unique_lock turn(state_mutex_, std::defer_lock);
  if (!graph().updates.empty()) turn.lock();
  const Lease lease(*this, inputs);
  return run_in(*lease.work, outputs, profiler);
}

Tensors Program::consume(Tensors inputs) const {
  const Lease lease(*this, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    lease.work->hold(graph().inputs[i], std::move(inputs[i]), false);
  return run_in(*lease.work, Outputs::may_alias, nullptr);
}

Tensors Program::run_in(Workspace& work, Outputs outputs, Profiler* profiler) const {
  for (int position = 0; position < code_.size();) {
    const auto plan = plan_for(position, work);
    if (plan && plan->end > position) {
      execute(*plan, work, profiler);
      position = plan->end;
    } else {
      run_alone(position++, work, profiler);
    }
  }

  Tensors results;
  results.reserve(graph().outputs.size());  // `work` points into it
  for (const ValueId id : graph().outputs) {
    const Tensor& tensor = work.values[id] != nullptr ? *work.values[id] : graph().values[id].data;
    if (work.fresh[id]) {
      work.fresh[id] = false;
      work.values[id] = &results.emplace_back(std::move(work.owned[id]));
    } else {
      results.push_back(outputs == Outputs::own_memory ? tensor.clone() : tensor);
    }
  }
  update_state(work);
  return results;
}

std::shared_ptr<const Plan> Program::first_plan(std::span<const Tensor> inputs) const {
  return code_.size() == 0 ? nullptr : plan_for(0, *Lease(*this, inputs).work);
}

std::shared_ptr<const Plan> Program::plan_for(int begin, const Workspace& work) const {
  if (!code_.instructions[begin].is_plannable()) return nullptr;
  const auto make = [&] {
    const double start = now();
    Plan plan = make_plan(code_, begin, work.values, machine_.host);
    ++machine_.plans;
    machine_.planning_seconds += now() - start;
    return plan;
  };
  return stations_[begin].plans.get([&](const Plan& plan) { return plan.fits(work.values); }, make);
}

void Program::execute(const Plan& plan, Workspace& work, Profiler* profiler) const {
  if (work.arena_bytes < plan.arena_bytes) {
    work.arena_bytes = -1;
    work.arena = nullptr;
    work.arena = allocate(plan.arena_bytes);
    work.arena_bytes = plan.arena_bytes;
  }
  work.bases = plan.bases;
  work.bases[Plan::arena_base] = work.arena.get();
  for (const Plan::Import& import : plan.imports) {
    work.bases[import.base] = const_cast<std::byte*>(work.values[import.id]->bytes());
  }
  for (const Plan::Export& out : plan.exports) {
    if (out.known.has_value()) {
      work.hold(out.id, out.known, false);
      continue;
    }
    if (out.state != no_value) {
      work.point(out.id, state_.at(out.state));
    } else {
      work.hold(out.id, Tensor(out.dtype, out.shape), true);
    }
    work.bases[out.base] = const_cast<std::byte*>(work.values[out.id]->bytes());
  }

  std::vector<double> seconds;
  for (const Plan::Step& step : plan.steps) {
    check_interrupt();
    const auto all = std::span(plan.locations).subspan(step.first_location);
    const double start = profiler != nullptr ? now() : 0;
    try {
      step.kernel({machine_.host, work.bases.data(), all.first(step.inputs),
                   all.subspan(step.inputs, step.outputs), all[step.inputs + step.outputs]});
    } catch (const Error& error) {
      fail("{}: {}", describe(graph().nodes[step.node]), error.what());
    }
    if (profiler != nullptr) seconds.push_back(now() - start);
  }
  if (profiler != nullptr) profiler->add(plan, seconds);

  // Kernels move strings as views of the imports' text.
  for (const Plan::Export& out : plan.exports) {
    if (out.dtype == DType::string) work.hold(out.id, work.values[out.id]->clone(), true);
  }
  for (const Plan::Import& import : plan.imports) {
    if (code_.last_use[import.id] < plan.end) work.owned[import.id] = {};
  }
}

void Program::run_alone(int position, Workspace& work, Profiler* profiler) const {
  const auto& [node, definition, op] = code_.instructions[position];
  Tensors inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    if (id == no_value) {
      inputs.emplace_back();
    } else {
      inputs.push_back(work.values[id] != nullptr ? *work.values[id] : graph().values[id].data);
      work.fresh[id] = false;
    }
  }

  const double start = profiler != nullptr ? now() : 0;
  Tensors outputs;
  if (op && definition.form == ops::Form::eager && !ops::needs_widening(definition, inputs)) {
    try {
      outputs = op->evaluate(Call(node, inputs, stations_[position]));
      require(outputs.size() >= node.outputs.size(),
              "it has {} outputs, which is more than it can give", node.outputs.size());
    } catch (const Error& error) {
      const auto type = [&](ValueId id) {
        return type_of(inputs[std::ranges::find(node.inputs, id) - node.inputs.begin()]);
      };
      ops::fail_at(node, type, error);
    }
  } else {
    outputs = run_deferred(position, inputs);
  }
  if (profiler != nullptr) profiler->add(node, inputs, outputs, now() - start);

  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    // State changes in place, so nothing may go on sharing its memory.
    work.hold(node.outputs[i], state_.empty() ? std::move(outputs[i]) : outputs[i].clone(), false);
  }
  for (const ValueId id : node.inputs) {
    if (id != no_value && code_.last_use[id] == position) work.owned[id] = {};
  }
}

Tensors Program::run_deferred(int position, const Tensors& inputs) const {
  const auto make = [&] {
    Node node = graph().nodes[position];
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
      Tensor& elements = rewrite.expected[id].elements;
      if (!elements.has_value()) elements = inputs[id].clone();
      return &elements;
    };
    passes::compile(*alone, {machine_.host, machine_.optimize, machine_.bf16, true, input_value});
    rewrite.program = std::make_unique<Program>(alone, machine_, depth_ + 1);
    return rewrite;
  };
  const auto fits = [&](const Rewrite& rewrite) {
    return std::ranges::equal(rewrite.expected, inputs, &Expectation::is_met_by);
  };
  return stations_[position].rewrites.get(fits, make)->program->run(inputs, Outputs::may_alias);
}

void Program::update_state(const Workspace& work) const {
  // All new values are read before any is written, since one may be another's old value.
  std::vector<std::pair<Tensor*, Tensor>> pending;
  for (const auto& [id, source] : graph().updates) {
    Tensor& state = state_.at(id);
    const Tensor& value =
        work.values[source] != nullptr ? *work.values[source] : graph().values[source].data;
    if (&value == &state) continue;
    if (!Expectation(state).is_met_by(value)) {
      fail("the state '{}' is {}, but its new value is {}", graph().values[id].name,
           type_text(state), type_text(value));
    }
    pending.emplace_back(&state, value.clone());
  }
  // In place, since other engines may share the memory.
  for (auto& [state, value] : pending)
    std::copy_n(value.bytes(), value.byte_size(), state->bytes());
}

Tensor Program::state(std::string_view name) const {
  const std::scoped_lock lock(state_mutex_);
  for (const auto& [id, tensor] : state_) {
    if (graph().values[id].name == name) return tensor.clone();
  }
  fail("there is no state named '{}'", name);
}

}  // namespace skerry
