#include <algorithm>

#include "core/ops/eager.h"
#include "core/passes/subgraphs.h"
#include "core/platform/files/paths.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/train/job.h"
#include "tools/data/arrays/samples.h"
#include "train/model/open_batch.h"
#include "train/model/tracer.h"

namespace skerry {
namespace {

using training::are_close;
using training::open_first_axis;

/// The size of the first axis that all inputs share: negative if it is open, and 0 if there is
/// none.
Index shared_rows(const std::vector<ValueInfo>& inputs) {
  const Index rows = first_size(inputs[0]);
  return std::ranges::count(inputs, rows, first_size) == std::ssize(inputs) ? rows : 0;
}

bool has_rows(const Tensor& tensor, Index rows) {
  return tensor.rank() > 0 && tensor.shape()[0] == rows;
}

Tensor last_row(const Tensor& tensor) {
  return tensor.has_value() ? ops::part_of(tensor, 0, tensor.shape().at(0) - 1, 1) : Tensor();
}

Tensor joined(const Tensor& a, const Tensor& b) {
  if (!a.has_value()) return {};
  require(a.rank() > 0 && a.shape() == b.shape() && a.dtype() != DType::string,
          "they cannot share a batch");
  return ops::joined(Tensors{a, b}, 0);
}

}  // namespace

TrainingInputs::TrainingInputs(const TrainOptions& options, const Model& model, Progress& progress)
    : options_(options), info_(model.info), fallback_(training_fallback(options, model.info)) {
  require(!info_.inputs.empty(), "{} has no input, and so no data to learn from", model.source);
  const std::vector<ValueInfo> declared = with_shapes(info_.inputs, options.data.shapes);
  const Engine engine = compile(model);
  const auto load = [&] {
    data_ = open(options.inputs);
    example_ = read_rows(0, rows_);
    output_ = engine.run(example_)[0];
  };
  info_.inputs = declared;
  info_.outputs.clear();
  if (const Index rows = shared_rows(declared); rows != 0) {
    rows_ = std::max<Index>(rows, 1);
    if (rows == 1) open_first_axis(info_.inputs);
    load();
    // The axis may be one of time.
    const bool has_steps =
        is_recurrent(model) || std::ranges::any_of(model.graph.nodes, passes::has_subgraphs);
    const bool is_in_doubt = rows > 1 || (rows < 0 && has_steps);
    by_rows_ = has_rows(output_, rows_) &&
               (!is_in_doubt || keeps_rows_apart(engine, std::max<Index>(rows, 2)));
  }
  if (!data_ || !by_rows_) {
    by_rows_ = false;
    rows_ = 1;
    info_.inputs = declared;
    info_.outputs = {{.shape = std::vector<Dimension>()}};  // So that no array is cut into rows
    load();
  }
  for (const std::string& note : data_->notes()) progress.note(note);
}

std::shared_ptr<const Dataset> TrainingInputs::open(const DataPaths& files) const {
  return open_dataset(files, info_, {options_.data.preprocess, {}, by_rows_, fallback_});
}

Engine TrainingInputs::compile(const Model& model) const { return {model, options_.engine()}; }

void TrainingInputs::rerun(const Model& model) { output_ = compile(model).run(example_)[0]; }

/// Reads samples from `first` on, and wraps around at the end. A negative `first` counts from the
/// end.
Tensors TrainingInputs::read_rows(Index first, Index count) const {
  const Index size = data_->size();
  Ints samples(data_->fixed_batch_size() == 1 ? 1 : count);
  for (Index& sample : samples) sample = (first++ % size + size) % size;
  return data_->read(samples);
}

/// Whether the last row's result stays the same when the rows before it change.
bool TrainingInputs::keeps_rows_apart(const Engine& engine, Index rows) const {
  if (data_->fixed_batch_size() == 1) return true;
  Ints samples(rows, 0);
  const Tensors alike = data_->read(samples);
  std::fill(samples.begin(), samples.end() - 1, data_->size() - 1);
  const Tensors mixed = data_->read(samples);
  try {
    const Tensor result = engine.run(alike)[0];
    return has_rows(result, rows) && are_close(last_row(result), last_row(engine.run(mixed)[0]));
  } catch (const Error&) {
    return true;  // It takes one row only, whatever it declares.
  }
}

/// Whether `opened` computes the same as `model`, both on two batches joined and on a single
/// sample.
bool TrainingInputs::agrees(const Model& model, const Model& opened) const {
  const Tensors other = read_rows(-rows_, rows_);
  const Tensor expected = joined(output_, compile(model).run(other)[0]);
  Tensors both;
  Tensors last;
  for (std::size_t i = 0; i < other.size(); ++i) {
    both.push_back(joined(example_[i], other[i]));
    last.push_back(last_row(other[i]));
  }
  const Engine engine = compile(opened);
  return are_close(expected, engine.run(both)[0]) &&
         are_close(last_row(expected), engine.run(last)[0]);
}

Index TrainingInputs::open_batch_axis(Model& model, Progress& progress) {
  const auto succeeds = [](const auto& attempt) {
    try {
      return attempt();
    } catch (const Error&) {
      return false;
    } catch (const NotYetKnown&) {
      return false;
    }
  };
  const auto as_it_is = [&] { return has_rows(compile(model).run(read_rows(0, 2))[0], 2); };
  const auto rewritten = [&] {
    Model opened = model;
    training::open_batch(opened.graph, training::types_of(example_));
    open_first_axis(opened.info.inputs);
    if (!agrees(model, opened)) return false;
    model = std::move(opened);
    return true;
  };
  const bool shapes_vary = by_rows_ && rows_ == 1 && data_->fixed_batch_size() == 1;
  if (by_rows_ && !shapes_vary &&
      ((shared_rows(model.info.inputs) < 0 && succeeds(as_it_is)) || succeeds(rewritten))) {
    open_first_axis(info_.inputs);
    if (rows_ > 1) data_ = open(options_.inputs);
    return data_->fixed_batch_size();
  }
  progress.note(
      format("{}, so a batch runs in passes of {} whose gradients add up; that is slower{}",
             shapes_vary ? "the samples may differ in size"
                         : "the model cannot be made to take another batch size",
             rows_,
             std::ranges::count(model.graph.nodes, OpType(Op::BatchNormalization), &Node::op) > 0
                 ? ", and BatchNorm sees only one pass at a time"
                 : ""));
  return rows_;
}

ScalingFallback training_fallback(const TrainOptions& options, const ModelInfo& model) {
  ScalingFallback fallback = data_options(options, model).fallback;
  if (options.reinit && options.only.empty() && options.freeze.empty()) {
    fallback.unit = true;
    fallback.bytes = ScalingFallback::Bytes::pixels;
  }
  // This is safe to assume, because a run resumes only if its samples have the same fingerprint as
  // before.
  if (options.resume && is_there(options.output / "checkpoint")) fallback.unit = true;
  return fallback;
}

}  // namespace skerry
