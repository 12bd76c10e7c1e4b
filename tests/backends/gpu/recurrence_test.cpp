#include "backends/gpu/move_cases.h"

namespace skerry::gpu {
namespace {

struct RecurrentCase {
  Op op;
  Index hidden;
  Index batch = 3;
  Index steps = 5;
  bool is_bare = false;  ///< It has no optional input, and only one output
  Attributes attributes = {};

  Vars build(TwinCase& c) const {
    const Index gates = op == Op::LSTM ? 4 : op == Op::GRU ? 3 : 1;
    const Index directions = attributes.text("direction", "") == "bidirectional" ? 2 : 1;
    const double bound = 1.5 / std::sqrt(static_cast<double>(hidden));
    Vars inputs = {c.input({steps, batch, 4}, {0, 1}), c.weights({directions, gates * hidden, 4}),
                   c.builder.constant(
                       c.sample({directions, gates * hidden, hidden}, DType::f32, -bound, bound))};
    if (is_bare) return c.builder.add(op, inputs, attributes, 1);
    Tensor lengths = c.sample({batch}, DType::i32, 0, static_cast<double>(steps));
    lengths.values<std::int32_t>().back() = 0;
    lengths.values<std::int32_t>().front() = static_cast<std::int32_t>(steps);
    const Shape state = {directions, batch, hidden};
    inputs.insert(inputs.end(), {c.weights({directions, 2 * gates * hidden}), c.input(lengths, {0}),
                                 c.input(state, {1})});
    if (op == Op::LSTM)
      inputs.insert(inputs.end(), {c.input(state, {1}), c.weights({directions, 3 * hidden})});
    return c.builder.add(op, inputs, attributes, op == Op::LSTM ? 3 : 2);
  }
};

void check_recurrent(const std::vector<RecurrentCase>& cases, std::string_view kernel) {
  for (unsigned i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    TwinCase c(i);
    EXPECT_THAT(c.agrees(cases[i].build(c)), testing::Contains(kernel));
  }
}

const Attribute both_directions = {"direction", "bidirectional"};
const Attribute backward_only = {"direction", "reverse"};
const Attribute resets_late = {"linear_before_reset", 1};

TEST(GpuRecurrence, LoopsOverTheStepsOfASmallLayer) {
  check_recurrent({{Op::LSTM, 64, 3, 6, false, {both_directions}},
                   {Op::LSTM, 128, 2, 4, true},
                   {Op::LSTM, 7, 3, 5, false, {backward_only, {"input_forget", 1}, {"clip", 0.8F}}},
                   {Op::GRU, 20, 4, 5, false, {both_directions}},
                   {Op::GRU, 99, 2, 3, false, {resets_late}},
                   {Op::RNN, 12, 3, 5, false, {backward_only}},
                   {Op::LSTM, 4, 3, 1100, false, {both_directions}},
                   {Op::GRU, 8, 2, 0}},
                  "recurrence");
}

TEST(GpuRecurrence, LaunchesEachStepOfALargeLayer) {
  check_recurrent({{Op::LSTM, 132, 2, 4, false, {both_directions}},
                   {Op::LSTM, 160, 35, 3, true},
                   {Op::GRU, 131, 5, 3, false, {both_directions}},
                   {Op::GRU, 136, 1, 2, true},
                   {Op::GRU, 144, 10, 4, false, {resets_late, backward_only}},
                   {Op::RNN, 200, 1, 1},
                   {Op::RNN, 200, 2, 0}},
                  "recurrence by steps");
}

TEST(GpuRecurrence, HasEveryActivation) {
  const Strings first = {"HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "Affine"};
  const Strings second = {"Sigmoid", "LeakyRelu", "Softplus", "Sigmoid", "ThresholdedRelu", "Relu"};
  const Attribute alphas = {"activation_alpha", Floats{0.3F, 0.7F, 0.9F, 0.6F}};
  const Attribute betas = {"activation_beta", Floats{0.4F, 0.8F, 0.1F}};
  check_recurrent(
      {{Op::LSTM, 8, 3, 4, false, {both_directions, {"activations", first}, alphas, betas}},
       {Op::LSTM, 8, 3, 4, false, {both_directions, {"activations", second}, alphas}}},
      "recurrence");
}

TEST(GpuRecurrence, ALengthPastTheEndIsAnError) {
  for (const Index hidden : {4, 132}) {
    TwinCase c;
    const Var lengths = c.input(Tensor::of({2}, std::vector<std::int32_t>{1, 4}));
    const Vars inputs = {
        c.input({3, 2, 4}), c.weights({1, hidden, 4}), c.weights({1, hidden, hidden}), {}, lengths};
    expect_fault(c, call(Op::RNN, inputs), "a sequence length is 4, but the input has 3 steps");
  }
}

}  // namespace
}  // namespace skerry::gpu
