#include "core/ops/lowered/expression.h"

#include <algorithm>
#include <array>

#include "core/base/math/combine.h"
#include "core/ops/common/unary.h"

namespace skerry::ops {
namespace {

float apply_step(const Expression::Step& step, float a, float b, float c) {
  if (step.is_activation()) return static_cast<float>(apply(step.activation, a));
  if (step.arithmetic) return combine(*step.arithmetic, a, b);
  const auto truth = [](bool holds) { return holds ? 1.0F : 0.0F; };
  const auto of_a = [a](auto f) { return f(a); };
  switch (step.op) {
    case Op::Constant: return step.number;
    case Op::Cast: return a;
    case Op::Pow: return std::pow(a, b);
    case Op::Less: return truth(a < b);
    case Op::LessOrEqual: return truth(a <= b);
    case Op::Greater: return truth(a > b);
    case Op::GreaterOrEqual: return truth(a >= b);
    case Op::Equal: return truth(a == b);
    case Op::And: return truth(a != 0 && b != 0);
    case Op::Or: return truth(a != 0 || b != 0);
    case Op::Xor: return truth(a != b);
    case Op::Where: return a != 0 ? b : c;
    default: return visit_unary(step.op, of_a, of_a);
  }
}

}  // namespace

int Expression::inputs() const {
  return static_cast<int>(std::ranges::count(steps, Op::Identity, &Step::op));
}

std::vector<int> Expression::count_reads() const {
  std::vector<int> reads(steps.size());
  for (const Step& step : steps) {
    for (const int argument : step.arguments) ++reads[argument];
  }
  return reads;
}

std::string Expression::label() const {
  std::string text;
  for (const Step& step : steps) {
    if (!step.arguments.empty()) text += format("{}{}", text.empty() ? "" : "+", step.op);
  }
  return text;
}

float Expression::value_for(std::span<const float> inputs) const {
  std::array<float, max_steps> values{};
  for (int i = 0; const Step& step : steps) {
    const auto argument = [&](std::size_t k) {
      return k < step.arguments.size() ? values[step.arguments[k]] : 0;
    };
    values[i++] = step.input >= 0 ? inputs[step.input]
                                  : apply_step(step, argument(0), argument(1), argument(2));
  }
  return values[last()];
}

Dims broadcast_inputs(const Operands& io, Dims dims, int begin, int end) {
  for (int i = begin; i < end; ++i) dims = broadcast(dims, io.dims(i));
  return dims;
}

void Expression::infer(Inference& io) const {
  io.set_dtype(0, DType::f32);
  Dims dims = broadcast_inputs(io, io.dims(0), 1, io.inputs());
  for (Index axis = std::ssize(dims); reduction && axis-- > 0;) {
    if (!reduction->axes[axis]) continue;
    dims[axis] = 1;
    if (!reduction->keep_dims) dims.erase(dims.begin() + axis);
  }
  io.set(0, DType::f32, std::move(dims));
}

}  // namespace skerry::ops
