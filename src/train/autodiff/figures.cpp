#include "train/autodiff/figures.h"

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/training.h"
#include "core/ops/math/reductions.h"

namespace skerry::training {
namespace {

struct RightAnswers {
  static constexpr std::string_view name = "RightAnswers";
  static constexpr ops::Traits traits = ops::whole_in_training;
  enum Input { scores, truth };

  Vars expand(ops::Expansion& io) const {
    const auto flat = [](Var x) { return reshape(x, {-1}); };
    const auto above = [&](Var x, double limit) {
      return ops::with_scalar(Op::Greater, flat(x), limit);
    };
    // Rows past those of the truth only fill a fixed batch.
    const Var x = call(
        Op::Slice, {cast(io[scores], DType::f32), io.builder.ints({0}), shape_of(io[truth], 0, 1)});
    const Var is_right = io.dtype(truth) == DType::f32
                             ? call(Op::Not, {call(Op::Xor, {above(x, 0), above(io[truth], 0.5)})})
                             : call(Op::Equal, {flat(call(Op::ArgMax, {x}, {{"axis", 1}})),
                                                flat(cast(io[truth], DType::i64))});
    return {reduce(Op::ReduceSum, cast(is_right, DType::f32), {0}, false)};
  }
};

/// The input of the LogSoftmax that `loss` reads, if an `ops::CrossEntropy` can stand for the two.
Var logits_of(passes::Rewriter& r, const Node& loss) {
  using Loss = ops::NegativeLogLikelihoodLoss;
  if (loss.op != Op::NegativeLogLikelihoodLoss || r.in(loss, 2)) return {};
  const Loss op(loss.attributes);
  const Node* logs = r.producer(r.in(loss, 0), Op::LogSoftmax);
  if (logs == nullptr || op.ignored || op.reduction != Loss::Reduction::mean) return {};
  const Var x = r.in(*logs, 0);
  const bool fits = x.dtype() == DType::f32 && x.rank() == 2 && product(x.dims()).value() > 0 &&
                    ops::normalize_axis(logs->attributes.integer("axis", -1), 2) == 1;
  return fits ? x : Var();
}

}  // namespace

void count_right_answers(Model& model, std::size_t scores) {
  Graph& graph = model.graph;
  Builder b(graph);
  ValueId& output = graph.outputs[scores];
  output = ops::emit(RightAnswers{}, {b.var(output), b.var(graph.inputs.back())}).id;
  model.info.outputs[scores] = {"right answers", DType::f32};
}

void fuse_cross_entropy(passes::Rewriter& rewriter) {
  using ops::CrossEntropy;
  Var logits;
  Var logs;
  Var labels;
  Var right_answers;
  rewriter.sweep([&](passes::Rewriter& r, const Node& node) {
    if (ops::as<RightAnswers>(node) && r.in(node, RightAnswers::truth) == labels) {
      const Var scores = r.in(node, RightAnswers::scores);
      return scores == logits || scores == logs ? Vars{right_answers} : Vars();
    }
    const Var x = logits_of(r, node);
    if (!x) return Vars();
    std::tie(logits, logs, labels) = std::tuple(x, r.in(node, 0), r.in(node, 1));
    const Vars outputs = ops::emit(CrossEntropy{}, {logits, labels}, {}, 3);
    right_answers = outputs[CrossEntropy::right_answers];
    return Vars{outputs[CrossEntropy::loss]};
  });
}

}  // namespace skerry::training
