#include "quantize/bias.h"

#include <cmath>

#include "graph/builder.h"
#include "graph/order.h"

namespace skerry::quantization {
namespace {

/// The axes of a layer's result other than its channels, or nothing if they are not known.
Ints other_axes(const Network& network, const Step& step) {
  const int rank = network.graph.values[step.sum].type.rank();
  const int channels = network.node(step).op == "MatMul" ? rank - 1 : 1;
  Ints axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != channels) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches,
                                   float rate) {
  const Network& network = recipe.network;
  Graph exact = network.current();
  Graph rounded = write_qdq(recipe).graph;
  Builder in_exact(exact);
  Builder in_rounded(rounded);

  // The quantized graph gets each float mean as an input, and shifts the layer's result toward it.
  std::vector<int> steps;
  ValueIds means;
  ValueIds shifts;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.bias_node < 0 || !recipe.placement.is_quantized(i)) continue;
    const Ints axes = other_axes(network, step);
    if (axes.empty()) continue;
    steps.push_back(i);
    means.push_back(reduce("ReduceMean", in_exact.var(step.sum), axes).id);

    const std::size_t old_nodes = rounded.nodes.size();
    Dims dims = *network.graph.values[step.sum].type.dims;
    for (const Index axis : axes) dims[axis] = 1;
    const Var sum = in_rounded.var(step.sum);
    const Var gap = in_rounded.input("mean", {DType::f32, dims}) - reduce("ReduceMean", sum, axes);
    const Var shift = gap * in_rounded.scalar(rate, DType::f32);
    const Var shifted = sum + shift;
    shifts.push_back(shift.id);
    for (std::size_t node = 0; node < old_nodes; ++node)
      std::ranges::replace(rounded.nodes[node].inputs, step.sum, shifted.id);
  }
  std::vector<Floats> corrections = recipe.parameters.corrections;
  if (steps.empty()) return corrections;
  sort_nodes(rounded);

  const auto float_engine = job.probe(std::move(exact), means);
  const auto engine = job.probe(std::move(rounded), shifts);
  const auto count = static_cast<float>(std::min(batches, job.batches()));
  job.for_batches("Correcting biases", batches, [&](const Job::Batch& batch) {
    Tensors inputs = batch.inputs;
    for (Tensor& mean : float_engine->run(batch.inputs)) inputs.push_back(std::move(mean));
    const Tensors results = engine->run(inputs);
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const auto shift = results[k].values<float>();
      Floats& correction = corrections[steps[k]];
      correction.resize(shift.size());
      for (std::size_t c = 0; c < shift.size(); ++c) {
        if (std::isfinite(shift[c])) correction[c] += shift[c] / count;
      }
    }
  });
  return corrections;
}

}  // namespace skerry::quantization
