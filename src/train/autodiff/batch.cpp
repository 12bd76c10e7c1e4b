#include "train/autodiff/batch.h"

#include <algorithm>
#include <utility>

#include "core/base/mapped.h"
#include "core/graph/builder.h"

namespace skerry::training {
namespace {

/// Each engine holds its own activations. Batches mostly come in two sizes: the usual one, and the
/// last.
constexpr std::size_t most_engines = 4;

/// Has `model` take tensors like those of `batch` on the device, and the rows to gather from them
/// as its last input.
void gather_inputs(Model& model, const Batch& batch, EngineOptions& options) {
  Graph& graph = model.graph;
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const ValueId rows = graph.add_input("skerry.rows", type_of(batch.rows));
  model.info.inputs.push_back({"skerry.rows", DType::i64});
  for (std::size_t i = 0; i < batch.tensors.size(); ++i) {
    Value all = {graph.values[graph.inputs[i]].name, Role::input, type_of(batch.tensors[i])};
    all.type.dims->at(0) = Dim::fresh_symbol();
    const ValueId gathered = std::exchange(graph.inputs[i], graph.add_value(std::move(all)));
    graph.values[gathered].role = Role::computed;
    graph.nodes.push_back({Op::Gather, "batch", newest_opset, {graph.inputs[i], rows}, {gathered}});
    model.info.inputs[i].shape.reset();
    options.device_inputs.push_back(static_cast<Index>(i));
  }
  std::ranges::move(nodes, std::back_inserter(graph.nodes));
}

}  // namespace

Tensors BatchEngines::run(const Batch& batch, Tensors more, const EngineOptions& options,
                          MakeGraph make, Profile* profile) {
  Key key = {mapped(batch.tensors, &Tensor::shape), batch.rows.has_value()};
  if (key.gathers) {
    for (Shape& shape : key.shapes) shape[0] = batch.rows.size();
    more.push_back(batch.rows);
  }
  const auto known = std::ranges::find(entries_, key, &std::pair<Key, Engine>::first);
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
  } else {
    Tensors examples = batch.tensors;
    for (std::size_t i = 0; key.gathers && i < examples.size(); ++i)
      examples[i] = Tensor::view(examples[i].dtype(), key.shapes[i], nullptr);
    Model model = make(examples);
    EngineOptions own = options;
    if (key.gathers) gather_inputs(model, batch, own);
    if (entries_.size() == most_engines) entries_.pop_back();
    entries_.emplace_front(std::piecewise_construct, std::forward_as_tuple(std::move(key)),
                           std::forward_as_tuple(std::move(model), own));
  }
  more.insert(more.begin(), batch.tensors.begin(), batch.tensors.end());
  const Engine& engine = entries_.front().second;
  return profile != nullptr ? engine.run(more, *profile) : engine.run(more);
}

}  // namespace skerry::training
