#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/graph/wiring.h"
#include "train/artifacts/artifacts.h"
#include "train/model/graph_queries.h"

namespace skerry::training {

const Node* find_class_loss(const Graph& graph) {
  const Node* node = Wiring(graph).producer(graph.outputs.at(0));
  const bool found = node != nullptr && (node->op == Op::SoftmaxCrossEntropyLoss ||
                                         node->op == Op::NegativeLogLikelihoodLoss);
  return found && node->input(0) != no_value ? node : nullptr;
}

Strings find_predictions(const Model& model, ValueId truth) {
  const Graph& graph = model.graph;
  const std::vector<bool> varies = reached_from(graph, graph.inputs);
  const std::vector<bool> knows_truth = reached_from(graph, {truth});

  // Walks back from the loss, until one value stands for all that it needs of the other inputs.
  Strings names;
  ValueIds needed = {graph.outputs.at(0)};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (needed.size() == 1 && !knows_truth[needed[0]]) break;
    const auto is_made = [&](ValueId id) { return std::ranges::count(node->outputs, id) > 0; };
    if (std::erase_if(needed, is_made) == 0) continue;
    for (const ValueId id : node->inputs) {
      if (id != no_value && id != truth && varies[id] && std::ranges::count(needed, id) == 0)
        needed.push_back(id);
    }
  }
  if (needed.size() == 1 && graph.values[needed[0]].role == Role::computed)
    names.push_back(graph.values[needed[0]].name);
  for (std::size_t i = 1; i < graph.outputs.size(); ++i) {
    const std::string& name = model.info.outputs[i].name;
    if (!knows_truth[graph.outputs[i]] && std::ranges::count(names, name) == 0)
      names.push_back(name);
  }
  return names;
}

void warn_of_double_softmax(const Model& model, Progress& progress) {
  const Graph& graph = model.graph;
  const Node* loss = find_class_loss(graph);
  if (loss == nullptr || loss->op != Op::SoftmaxCrossEntropyLoss) return;
  const Node* softmax = Wiring(graph).producer(loss->input(0));
  if (softmax == nullptr || softmax->op != Op::Softmax || softmax->input(0) == no_value) return;
  const std::optional<Dims>& dims = graph.values[loss->input(0)].type.dims;
  const Index classes = dims && dims->size() > 1 ? (*dims)[1].value_or(0) : 0;
  const double floor = std::log1p(static_cast<double>(classes - 1) / std::numbers::e);
  progress.warn(
      format("the model ends in Softmax, so the cross entropy applies softmax twice. Learning is "
             "slower{}. "
             "To cure that, generate the artifacts with loss_input_names=['{}']",
             classes > 1 ? format(", and the loss cannot fall below {:.3f}", floor) : "",
             graph.values[softmax->input(0)].name));
}

}  // namespace skerry::training
