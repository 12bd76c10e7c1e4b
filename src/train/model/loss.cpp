#include "train/model/loss.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "core/graph/builder.h"
#include "core/passes/match.h"
#include "core/passes/quantized/match_layer.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

constexpr std::array<std::string_view, 5> loss_names = {"cross-entropy", "nll", "mse", "l1", "bce"};

/// Keeps the logarithm of a probability that was rounded to 0 finite.
constexpr double least_probability = 1e-12;

/// Recognizes by its results a softmax that is spelled out in arithmetic, or is quantized
/// afterwards.
OutputForm::Kind kind_by_numbers(const Tensor& result, Index classes) {
  constexpr double tolerance = 1e-4;
  const std::vector<double> x = to_doubles(result);
  bool probabilities = true;
  bool logarithms = true;
  for (auto row = x.begin(); row != x.end(); row += classes) {
    const double sum_of_powers = std::accumulate(
        row, row + classes, 0.0, [](double sum, double v) { return sum + std::exp(v); });
    probabilities = probabilities && *std::min_element(row, row + classes) >= 0 &&
                    std::abs(std::accumulate(row, row + classes, 0.0) - 1) < tolerance;
    logarithms = logarithms && std::abs(sum_of_powers - 1) < tolerance;
  }
  return probabilities ? OutputForm::Kind::probabilities
         : logarithms  ? OutputForm::Kind::log_probabilities
                       : OutputForm::Kind::plain;
}

/// The output, or what stands for it, as float32 [samples, ...], with any classes on axis 1.
Var arranged(Var y, Var truth, const Objective& objective) {
  const Shape& sample = objective.form.sample;
  y = cast(y, DType::f32);
  if (!objective.by_rows) y = unsqueeze(y, {0});
  if (objective.is_padded) y = call(Op::Slice, {y, y.builder->ints({0}), shape_of(truth, 0, 1)});
  if (!objective.class_axis) return y;
  if (objective.form.is_row()) return call(Op::Flatten, {y});
  Ints perm(sample.size() + 1);
  std::iota(perm.begin(), perm.end(), 0);
  const auto axis = perm.begin() + *objective.class_axis + 1;
  std::rotate(perm.begin() + 1, axis, axis + 1);
  return transpose(y, perm);
}

Var mean(Var x) { return call(Op::ReduceMean, {x}, {{"keepdims", 0}}); }

/// This form cannot overflow. It has (x + |x|) / 2 in place of Relu, whose gradient would be wrong
/// at 0.
Var binary_cross_entropy(Var logits, Var truth) {
  Builder& b = *logits.builder;
  const Var size = call(Op::Abs, {logits});
  return mean((logits + size) * b.scalar(0.5, DType::f32) - logits * truth +
              call(Op::Softplus, {call(Op::Neg, {size})}));
}

}  // namespace

std::string_view name_of(Loss loss) { return loss_names[static_cast<int>(loss)]; }

bool OutputForm::is_row() const { return std::ssize(sample) - std::ranges::count(sample, 1) <= 1; }

OutputForm find_output_form(const Graph& graph, const Tensor& result, bool by_rows) {
  OutputForm form = {.sample = {result.shape().begin() + (by_rows ? 1 : 0), result.shape().end()}};
  const std::vector<int> producers = find_producers(graph);
  const Node* last = nullptr;
  for (ValueId id = graph.outputs[0]; producers[id] >= 0; id = last->input(0)) {
    last = &graph.nodes[producers[id]];
    const bool keeps_axes = last->op == Op::Identity || last->op == Op::Cast ||
                            passes::is_quantize(*last) || passes::is_dequantize(*last);
    if (!keeps_axes && !(form.is_row() && passes::only_reshapes(last->op))) break;
  }
  const OpType op = last != nullptr ? last->op : OpType();
  const Index classes = element_count(form.sample);
  if (op == Op::Sigmoid) {
    form.kind = OutputForm::Kind::sigmoid;
  } else if (op == Op::Softmax || op == Op::LogSoftmax) {
    const Index given = last->attributes.integer("axis", last->opset < 13 ? 1 : -1);
    const Index axis = (given < 0 ? given + result.rank() : given) - (by_rows ? 1 : 0);
    const bool is_one_axis = last->opset >= 13 || axis + 1 == std::ssize(form.sample);
    if (!form.is_row() && (axis < 0 || !is_one_axis)) return form;
    if (!form.is_row()) form.axis = static_cast<int>(axis);
    form.kind =
        op == Op::Softmax ? OutputForm::Kind::probabilities : OutputForm::Kind::log_probabilities;
  } else {
    if (form.is_row() && classes > 1) form.kind = kind_by_numbers(result, classes);
    return form;
  }
  form.logits = last->input(0);
  return form;
}

void add_loss(Model& model, const Objective& objective) {
  Graph& graph = model.graph;
  Builder b(graph);
  Type type = {objective.truth.dtype, Dims()};
  for (const Dimension& axis : objective.truth.shape.value_or(std::vector<Dimension>()))
    type.dims->push_back(axis.size < 0 ? Dim::fresh_symbol() : Dim(axis.size));
  Var truth = b.input(objective.truth.name, type);
  model.info.inputs.push_back(objective.truth);

  const OutputForm& form = objective.form;
  const Loss loss = objective.loss;
  const bool reads_logits =
      form.logits != no_value &&
      (loss == Loss::bce ? form.kind == OutputForm::Kind::sigmoid
                         : loss == Loss::nll && form.kind == OutputForm::Kind::probabilities);
  const Var output = b.var(graph.outputs[0]);
  const Var y =
      arranged(reads_logits ? reshape_like(b.var(form.logits), output) : output, truth, objective);
  Var result;
  if (loss == Loss::mse || loss == Loss::l1) {
    const Var error = y - truth;
    result = mean(loss == Loss::mse ? error * error : call(Op::Abs, {error}));
  } else if (loss == Loss::bce) {
    if (objective.class_axis) {
      Ints classes(element_count(form.sample));
      std::iota(classes.begin(), classes.end(), 0);
      truth = unsqueeze(truth, {1});
      if (classes.size() > 1) truth = call(Op::Equal, {truth, b.ints(classes)});
    }
    result = binary_cross_entropy(y, cast(truth, DType::f32));
  } else {
    const Var logs = loss == Loss::cross_entropy || reads_logits
                         ? call(Op::LogSoftmax, {y}, {{"axis", 1}})
                     : form.kind == OutputForm::Kind::probabilities
                         ? call(Op::Log, {y + b.scalar(least_probability, DType::f32)})
                         : y;
    result = call(Op::NegativeLogLikelihoodLoss, {logs, truth});
  }
  graph.outputs = {result.id};
  model.info.outputs = {{"loss", DType::f32}};
  if (loss == Loss::mse || loss == Loss::l1) return;
  // A single logit is compared with 0, which serves as the score of the other class.
  const bool is_binary = objective.class_axis && element_count(form.sample) == 1;
  graph.outputs.push_back((is_binary ? concat({y - y, y}, 1) : y).id);
  model.info.outputs.push_back({"scores", DType::f32});
}

}  // namespace skerry::training
