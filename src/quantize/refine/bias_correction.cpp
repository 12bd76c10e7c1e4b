#include "quantize/refine/refine.h"

#include <cmath>

#include "core/base/mapped.h"
#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "quantize/export/qdq.h"

namespace skerry::quantization {
namespace {

/// All layers are corrected at once, and each correction also shifts the layers after it. So the
/// first step closes only this fraction of the gap, and later steps shrink as in a running mean.
constexpr double first_rate = 1.0 / 6;

/// A layer whose bias is corrected.
struct Site {
  int step;
  ValueId measured;  ///< Taken after any Relu, since errors that the Relu removes do no harm
  Ints axes;         ///< All but that of the channels
  Tensor shift;
};

std::optional<Site> site_of(const Network& network, int position) {
  const Step& step = network.steps[position];
  const Type& type = network.graph.values[step.sum].type;
  if (type.rank() < 2) return {};
  const int channels = step.first_op == Op::MatMul ? type.rank() - 1 : 1;
  if (!(*type.dims)[channels].known()) return {};
  Site site{position, step.results[0]};
  Shape shape(type.rank(), 1);
  shape[channels] = (*type.dims)[channels].value();
  site.shift = Tensor::zeros(DType::f32, shape);
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (axis != channels) site.axes.push_back(axis);
  }
  const Step* reader = network.sole_reader(site.measured);
  if (reader != nullptr && reader->is(Op::Add, Op::Relu) &&
      network.graph.values[reader->results[0]].type.dims == type.dims)
    site.measured = reader->results[0];
  return site;
}

ValueIds add_means(Graph& graph, const std::vector<Site>& sites) {
  Builder builder(graph);
  return mapped(sites, [&](const Site& site) {
    return reduce(Op::ReduceMean, builder.var(site.measured), site.axes).id;
  });
}

/// Adds one graph input for each site, which is added to that layer's result.
void add_shifts(Graph& graph, const Network& network, const std::vector<Site>& sites) {
  Builder builder(graph);
  for (const Site& site : sites) {
    const ValueId sum = network.steps[site.step].sum;
    const Var shifted = builder.var(sum) + builder.input("shift", type_of(site.shift));
    for (Node& node : std::span(graph.nodes).first(graph.nodes.size() - 1))
      std::ranges::replace(node.inputs, sum, shifted.id);
  }
  sort_nodes(graph);
}

}  // namespace

std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches,
                                   int iteration) {
  const Network& network = recipe.network;
  std::vector<Site> sites;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    if (network.steps[i].bias_node < 0 || !recipe.placement.has_integer_weights(i)) continue;
    if (std::optional<Site> site = site_of(network, i)) sites.push_back(std::move(*site));
  }
  std::vector<Floats> corrections = recipe.table.corrections;
  if (sites.empty()) return corrections;

  Graph exact = network.current();
  Graph rounded = write_qdq(recipe).graph;
  const ValueIds exact_means = add_means(exact, sites);
  const ValueIds rounded_means = add_means(rounded, sites);
  add_shifts(rounded, network, sites);
  const auto float_engine = job.float_engine_for(std::move(exact), exact_means);
  const auto engine = job.engine_for(std::move(rounded), rounded_means);

  const Ints chosen = job.calibrating(batches);
  Index count = iteration * std::ssize(chosen);
  job.for_batches("Correcting biases", chosen, [&](const Job::Batch& batch) {
    const Tensors targets = float_engine->run(batch.inputs);
    Tensors inputs = batch.inputs;
    for (const Site& site : sites) inputs.push_back(site.shift);
    const Tensors means = engine->run(inputs);
    const auto rate = static_cast<float>(1 / (1 / first_rate + static_cast<double>(count++)));
    for (std::size_t k = 0; k < sites.size(); ++k) {
      const auto shift = sites[k].shift.values<float>();
      for (std::size_t c = 0; c < shift.size(); ++c) {
        const float gap = targets[k].values<float>()[c] - means[k].values<float>()[c];
        if (std::isfinite(gap)) shift[c] += rate * gap;
      }
    }
  });
  for (const Site& site : sites) {
    Floats& correction = corrections[site.step];
    correction.resize(site.shift.size());
    std::ranges::transform(correction, site.shift.values<float>(), correction.begin(), std::plus());
  }
  return corrections;
}

}  // namespace skerry::quantization
