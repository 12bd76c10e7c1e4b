#include <algorithm>

#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "core/ops/eager.h"
#include "tools/commands/train/artifacts/files.h"
#include "train/artifacts/artifacts.h"
#include "train/model/graph_queries.h"
#include "train/model/open_batch.h"
#include "train/model/separate_weights.h"
#include "train/model/tracer.h"

namespace skerry {
namespace {

using Source = std::shared_ptr<const BatchSource>;

/// Gives a source a fixed batch size. With `fills`, the inputs of a short batch are padded with
/// other samples. The truth is never padded.
class FixedBatches final : public BatchSource {
 public:
  FixedBatches(Source all, Index batch, bool fills)
      : all_(std::move(all)), batch_(batch), fills_(fills) {}

  Index size() const override { return all_->size(); }
  Index fixed_batch_size() const override { return batch_; }

  Tensors read(std::span<const Index> samples) const override {
    Tensors given = all_->read(samples);
    if (!fills_ || std::ssize(samples) == batch_) return given;
    // Copies of one sample would shrink the variance that a BatchNorm sees.
    Ints filled(samples.begin(), samples.end());
    while (std::ssize(filled) < batch_) filled.push_back((filled.back() + 1) % size());
    Tensors inputs = all_->read(filled);
    inputs.back() = given.back();
    return inputs;
  }

 private:
  Source all_;
  Index batch_;
  bool fills_;
};

/// A short read is filled with copies, as it was when the checkpoint's fingerprint was taken.
class WholeBatches final : public BatchSource {
 public:
  WholeBatches(Source all, Index batch) : all_(std::move(all)), batch_(batch) {}

  Index size() const override { return all_->size() / batch_ * batch_; }
  Index fixed_batch_size() const override { return batch_; }
  Tensors read(std::span<const Index> samples) const override {
    Ints filled(samples.begin(), samples.end());
    filled.resize(batch_, samples.back());
    return all_->read(filled);
  }

 private:
  Source all_;
  Index batch_;
};

/// A copy that changes no state, and treats each sample alone.
Model for_inference(Model model) {
  model.graph.updates.clear();
  for (Value& value : model.graph.values) {
    if (value.role == Role::state) value.role = Role::constant;
  }
  for (Node& node : model.graph.nodes) {
    if (node.op != Op::BatchNormInternal) continue;
    node.op = Op::BatchNormalization;
    node.opset = newest_opset;
  }
  training::enter_inference_mode(model.graph);
  prune(model.graph);
  return model;
}

class ShortBatchRewriter {
 public:
  ShortBatchRewriter(const Source& data, Index batch, Index rows, const EngineOptions& options)
      : options_(options) {
    Ints samples(batch);
    for (Index i = 0; Index & sample : samples) sample = i++ % rows % data->size();
    full_ = data->read(samples);
    short_ = data->read(std::span(samples).first(rows));
  }

  /// Has `model` take any number of samples, if its predictions then stay as they were.
  bool open(Model& model) const {
    const Graph& graph = model.graph;
    Model opened = model;
    try {
      const Strings names = training::find_predictions(model, graph.inputs.back());
      const ValueId id = names.empty() ? no_value : training::find_value(graph, names[0]);
      if (id == no_value) return false;
      training::open_batch(opened.graph, training::types_of(full_));
      training::open_first_axis(opened.info.inputs);
      const Tensor wanted = predict(model, id, full_);
      const Index rows = short_[0].shape().at(0);
      if (wanted.rank() == 0 || wanted.shape()[0] != full_[0].shape().at(0)) return false;
      if (!training::are_close(wanted, predict(opened, id, full_)) ||
          !training::are_close(ops::part_of(wanted, 0, 0, rows), predict(opened, id, short_)))
        return false;
    } catch (const Error&) {
      return false;
    } catch (const NotYetKnown&) {
      return false;
    }
    model = std::move(opened);
    return true;
  }

  /// Has the loss of `model` read only as many predictions as the truth has rows.
  void cut(Model& model) const {
    Graph& graph = model.graph;
    const Strings names = training::find_predictions(model, graph.inputs.back());
    require(!names.empty(), "it does not tell which tensor the loss reads");
    const ValueId all = training::find_value(graph, names[0]);
    const Tensor predicted = predict(model, all, full_);
    require(predicted.rank() > 0 && predicted.shape()[0] == full_.back().shape().at(0),
            "its loss does not read a row for each sample");
    const std::size_t readers = graph.nodes.size();
    Builder b(graph);
    const Var truth = b.var(graph.inputs.back());
    const ValueId first = call(Op::Slice, {b.var(all), b.ints({0}), shape_of(truth, 0, 1)}).id;
    for (std::size_t i = 0; i < readers; ++i)
      std::ranges::replace(graph.nodes[i].inputs, all, first);
    sort_nodes(graph);
    if (auto& dims = graph.values[truth.id].type.dims) dims->at(0) = Dim::fresh_symbol();
    training::open_first_axis(std::span(model.info.inputs).last(1));
    Tensors filled = full_;
    filled.back() = short_.back();
    predict(model, all, filled);
  }

 private:
  /// The value `id`. The loss is computed too, so that it throws if that cannot take the inputs.
  Tensor predict(Model model, ValueId id, const Tensors& inputs) const {
    model.graph.outputs.push_back(id);
    model.info.outputs.push_back({"prediction"});
    return Engine(for_inference(std::move(model)), options_).run(inputs).back();
  }

  const EngineOptions& options_;
  Tensors full_;   // A batch
  Tensors short_;  // Its first samples
};

}  // namespace

void use_last_batch(training::TrainingSetup& problem, Index batch, const EngineOptions& options) {
  const Index rest =
      std::max(problem.train->size() % batch, problem.test ? problem.test->size() % batch : 0);
  bool fills = false;
  if (rest > 0) {
    const ShortBatchRewriter rewriter(problem.train, batch, rest, options);
    Model training = problem.training;
    fills = !rewriter.open(training) || !rewriter.open(problem.evaluation);
    try {
      if (!fills) problem.training = std::move(training);
      if (fills) rewriter.cut(problem.training);
      if (fills) rewriter.cut(problem.evaluation);
    } catch (const Error& error) {
      fail(
          "the artifacts fix their batch at {}, and cannot take the last {} samples: {}. Generate "
          "them from a model with an open batch axis, or give a multiple of {} samples",
          batch, rest, error.what(), batch);
    }
  }
  for (Source* source : {&problem.train, &problem.test}) {
    if (*source) *source = std::make_shared<FixedBatches>(*source, batch, fills);
  }
}

Source whole_batches(Source source, Index batch) {
  if (!source) return source;
  require(source->size() >= batch, "the run that is resumed had at least {} samples", batch);
  return std::make_shared<WholeBatches>(std::move(source), batch);
}

}  // namespace skerry
