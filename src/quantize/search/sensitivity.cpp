// Sensitivity analysis: how much each rounding alone changes the outputs.
//
// Each rounding's error is added to the float model, times a switch. If there are few, each is
// switched on in turn. With many, that takes time in the square of the model's size, so one
// backward pass gives the outputs' gradient by all switches at once. A gradient misses what happens
// far from the float values, so any decision that rests on it must be measured afterwards.

#include "quantize/search/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/mapped.h"
#include "core/base/split_mix.h"
#include "core/graph/bare_model.h"
#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "train/autodiff/learner.h"

namespace skerry::quantization {
namespace {

/// What all the runs together may cost, in multiply-adds.
constexpr double budget = 3e11;

constexpr std::size_t most_switched_in_turn = 32;

/// Each set of input shapes has a backward pass of its own to compile.
constexpr std::size_t most_shapes = 4;

/// One rounding, of a result or of a layer's weights.
struct Source {
  int step;
  ValueId value;  ///< Where its error shows
  bool of_weights;
};

/// Whether the step rounds any value that was not already quantized with its scale.
bool adds_noise(const Recipe& recipe, int i) {
  const Step& step = recipe.network.steps[i];
  const Placement& placement = recipe.placement;
  if (!placement.is_quantized(i) || !step.only_moves()) return true;
  return std::ranges::any_of(step.operands, [&](ValueId id) {
    return recipe.network.is_constant(id) ||
           placement.owner[id] != placement.owner[step.results[0]];
  });
}

std::vector<Source> sources_of(const Recipe& recipe) {
  std::vector<Source> sources;
  for (int i = 0; i < std::ssize(recipe.network.steps); ++i) {
    const Step& step = recipe.network.steps[i];
    if (step.layer && recipe.placement.has_integer_weights(i))
      sources.push_back({i, step.results[0], true});
    for (const ValueId id : step.results) {
      if (recipe.placement.is_rounded(id) && adds_noise(recipe, i))
        sources.push_back({i, id, false});
    }
  }
  return sources;
}

/// The float network with one more input for each source. That input is multiplied by a switch and
/// added to the source's value. Its outputs are the monitored values.
struct Switched {
  Switched(const Network& network, const std::vector<Source>& sources, const ValueIds& monitored)
      : graph(network.current()) {
    std::multimap<ValueId, std::pair<Var, Var>> terms;
    std::map<ValueId, ValueId> disturbed;
    const std::vector<Node> nodes = std::exchange(graph.nodes, {});
    const ValueIds inputs = graph.inputs;
    Builder builder(graph);
    for (const Source& source : sources) {
      names.push_back(format("skerry.switch.{}", names.size()));
      switches.push_back(Tensor::zeros(DType::f32, {}));
      const Var error = builder.input("error", graph.values[source.value].type);
      terms.emplace(source.value,
                    std::pair(error, builder.var(graph.add_state(switches.back(), names.back()))));
    }
    const auto disturb = [&](ValueId id) {
      Var sum = builder.var(id);
      for (auto [term, end] = terms.equal_range(id); term != end; ++term)
        sum = sum + term->second.first * term->second.second;
      disturbed[id] = sum.id;
    };
    const auto rename = [&](ValueId& id) { id = disturbed.contains(id) ? disturbed[id] : id; };
    std::ranges::for_each(inputs, disturb);
    for (const Node& node : nodes) {
      graph.nodes.push_back(node);
      std::ranges::for_each(graph.nodes.back().inputs, rename);
      std::ranges::for_each(node.outputs, disturb);
    }
    graph.outputs = monitored;
    std::ranges::for_each(graph.outputs, rename);
  }

  Graph graph;
  Strings names;
  Tensors switches;  ///< They share their memory with the graph's state
};

class SensitivityEstimator {
 public:
  SensitivityEstimator(const Job& job, const Recipe& recipe, const Criteria& criteria,
                       const std::vector<Source>& sources)
      : job_(job), recipe_(recipe), criteria_(criteria), sources_(sources) {
    Graph graph = recipe.network.current();
    ValueIds probed;
    for (const Source& source : sources)
      probed.insert(probed.end(), {source.value, rounded_copy(graph, source)});
    probed.insert(probed.end(), criteria.ids.begin(), criteria.ids.end());
    probe_ = job.engine_for(std::move(graph), probed);
  }

  std::vector<double> in_turn(Index batches) {
    Graph graph = switched_.graph;
    prune(graph);
    const Engine engine(
        bare_model(std::move(graph), "the model"),
        {.threads = job_.settings.threads, .shared_state = std::make_shared<StateStore>()});
    std::vector<std::vector<ErrorSums>> sums(count_, std::vector<ErrorSums>(criteria_.ids.size()));
    job_.for_batches(task, job_.calibrating(batches), [&](const Job::Batch& batch) {
      const Tensors probed = errors_of(batch.inputs);
      const Tensors inputs = with_errors(batch, probed);
      for (Index k = 0; k < count_; ++k) {
        switched_.switches[k].values<float>()[0] = 1;
        const Tensors got = engine.run(inputs);
        switched_.switches[k].values<float>()[0] = 0;
        for (std::size_t i = 0; i < got.size(); ++i)
          sums[k][i].add(criteria_.metrics[i].compare(probed[count_ + i], got[i]));
      }
    });
    std::vector<double> values(count_);
    for (Index k = 0; k < count_; ++k) {
      for (std::size_t i = 0; i < criteria_.ids.size(); ++i) {
        for (const double value : criteria_.metrics[i].normalized_errors(sums[k][i]))
          values[k] += value;
      }
    }
    return values;
  }

  /// Throws if the model has an operator without a gradient.
  std::vector<double> by_gradient(Index passes) {
    training::Learner learner(projected(), switched_.names, job_.settings.threads);
    std::vector<double> values(count_);
    std::vector<std::vector<Shape>> shapes_met;
    Index done = 0;
    const Ints batches = job_.calibrating(divide_up(passes, 2));
    job_.for_batches(task, batches, [&](const Job::Batch& batch) {
      const auto shapes = mapped(batch.inputs, &Tensor::shape);
      if (std::ranges::count(shapes_met, shapes) == 0) {
        if (shapes_met.size() == most_shapes) return;
        shapes_met.push_back(shapes);
      }
      const Tensors probed = errors_of(batch.inputs);
      const auto repeats = shapes_met.size() > 1 ? std::ssize(shapes_met) : std::ssize(batches);
      for (Index pass = 0; pass < std::min<Index>(divide_up(passes, repeats), 8); ++pass) {
        Tensors inputs = with_errors(batch, probed);
        for (std::size_t i = 0; i < criteria_.ids.size(); ++i)
          inputs.push_back(criteria_.metrics[i].direction(probed[count_ + i], split_mix(i, done)));
        learner.differentiate(inputs, {});
        for (Index k = 0; k < count_; ++k)
          values[k] += std::pow(learner.parameters()[k].gradient.values<float>()[0], 2);
        ++done;
      }
    });
    for (double& value : values) value /= static_cast<double>(done);
    return values;
  }

 private:
  static constexpr std::string_view task = "Finding each layer's share";

  /// Gives the error of each source where all before it is exact, followed by the monitored values.
  Tensors errors_of(const Tensors& inputs) const {
    Tensors values = probe_->run(inputs);
    Tensors results(sources_.size());
    job_.pool.run(count_, [&](Index k, int) {
      const auto [step, id, of_weights] = sources_[k];
      const Tensor exact = std::move(values[2 * k]);
      const Tensor copy = std::move(values[2 * k + 1]);
      results[k] = of_weights
                       ? copy.clone()
                       : fake_quantized(copy, recipe_.params(id, recipe_.placement.bits[id]));
      const auto errors = results[k].values<float>();
      std::ranges::transform(errors, exact.values<float>(), errors.begin(), std::minus());
    });
    results.insert(results.end(), values.begin() + 2 * count_, values.end());
    return results;
  }

  /// The source's value from a copy of its step that has rounded constants, if it has any.
  ValueId rounded_copy(Graph& graph, const Source& source) const {
    const Network& network = recipe_.network;
    const Step& step = network.steps[source.step];
    if (step.kind != Kind::computes && !source.of_weights) return source.value;
    auto nodes = mapped(step.nodes, [&](int position) { return graph.nodes[position]; });
    ValueIds& inputs = nodes[0].inputs;
    if (source.of_weights)
      inputs[1] = graph.add_constant(dequantize(*step.layer, recipe_.weights(source.step)));
    for (std::size_t k = 0; const int bits : recipe_.placement.operand_bits[source.step]) {
      ValueId& id = inputs[k++];
      if (!source.of_weights && network.is_constant(id) && is_integer_width(bits))
        id = graph.add_constant(fake_quantized(network.data(id), recipe_.params(id, bits)));
    }
    if (inputs == graph.nodes[step.nodes[0]].inputs) return source.value;
    std::pair<ValueId, ValueId> renamed = {no_value, no_value};
    for (Node& node : nodes) {
      std::ranges::replace(node.inputs, renamed.first, renamed.second);
      renamed = {node.output(), graph.add_value({})};
      node.outputs = {renamed.second};
      graph.nodes.push_back(std::move(node));
    }
    return renamed.second;
  }

  Tensors with_errors(const Job::Batch& batch, const Tensors& probed) const {
    Tensors inputs = batch.inputs;
    inputs.insert(inputs.end(), probed.begin(), probed.begin() + count_);
    return inputs;
  }

  /// The switched network with one output: the sum of the monitored values' dot products with
  /// further inputs.
  Model projected() const {
    Graph graph = switched_.graph;
    Builder builder(graph);
    Var sum = builder.scalar(0, DType::f32);
    for (const ValueId id : graph.outputs) {
      const Var product = builder.var(id) * builder.input("direction", {DType::f32});
      sum = sum + call(Op::ReduceSum, {product}, {{"keepdims", 0}});
    }
    graph.outputs = {sum.id};
    prune(graph);
    return bare_model(std::move(graph), "the model");
  }

  const Job& job_;
  const Recipe& recipe_;
  const Criteria& criteria_;
  const std::vector<Source>& sources_;
  const Index count_ = std::ssize(sources_);
  Switched switched_{recipe_.network, sources_, criteria_.ids};
  std::unique_ptr<Engine> probe_;
};

}  // namespace

std::vector<double> Sensitivities::sums() const {
  std::vector<double> both(results.size());
  std::ranges::transform(results, weights, both.begin(), std::plus());
  return both;
}

Sensitivities measure_sensitivities(const Job& job, const Recipe& recipe, const Criteria& criteria,
                                    double effort) {
  const std::vector<Source> sources = sources_of(recipe);
  const std::vector<double> none(recipe.network.steps.size());
  Sensitivities result = {none, none};
  if (sources.empty() || criteria.ids.empty()) return result;

  SensitivityEstimator estimator(job, recipe, criteria, sources);
  const double runs = effort * budget / cost_of(recipe.network);
  std::vector<double> values;
  if (sources.size() > most_switched_in_turn) {
    try {
      values = estimator.by_gradient(
          static_cast<Index>(effort * std::clamp(runs / effort / 5, 4., 32.)));
    } catch (const Error&) {
      job.progress.note("the model has no gradient, so its layers are measured one at a time");
    }
  }
  if (values.empty())
    values =
        estimator.in_turn(static_cast<Index>(std::clamp(runs / std::ssize(sources), 2.0, 8.0)));
  for (std::size_t k = 0; k < sources.size(); ++k) {
    // What is not finite is worse than any noise, but must still add up.
    constexpr double worst = 1e12;
    (sources[k].of_weights ? result.weights : result.results)[sources[k].step] +=
        values[k] < worst ? values[k] : worst;
  }
  return result;
}

}  // namespace skerry::quantization
