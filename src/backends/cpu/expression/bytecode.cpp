// Compiles an expression for an interpreter that has one accumulator.
//
// An instruction takes its first argument from the accumulator and the others from memory. So a
// chain needs no memory of its own, and a tree stores one branch in a temporary while it computes
// the other. A step that is read twice is stored too. A few pairs of steps, which gradients and
// optimizers are full of, become one instruction. None of these changes a rounding.

#include "backends/cpu/expression/bytecode.h"

#include <algorithm>
#include <bit>

namespace skerry::cpu {
namespace {

using Step = ops::Expression::Step;

struct BinaryForm {
  Op op;
  Opcode opcode;

  /// For the second argument in the accumulator. Max and Min have none, since their order decides
  /// the sign of a zero.
  std::optional<Opcode> swapped;
};

constexpr BinaryForm binary_forms[] = {
    {Op::Add, Opcode::add, Opcode::add},
    {Op::Sub, Opcode::subtract, Opcode::subtract_from},
    {Op::Mul, Opcode::multiply, Opcode::multiply},
    {Op::Div, Opcode::divide, Opcode::divide_into},
    {Op::Max, Opcode::maximum},
    {Op::Min, Opcode::minimum},
    {Op::PRelu, Opcode::prelu},
    {Op::And, Opcode::multiply, Opcode::multiply},
    {Op::Or, Opcode::maximum, Opcode::maximum},
    {Op::Less, Opcode::less, Opcode::greater},
    {Op::LessOrEqual, Opcode::less_equal, Opcode::greater_equal},
    {Op::Greater, Opcode::greater, Opcode::less},
    {Op::GreaterOrEqual, Opcode::greater_equal, Opcode::less_equal},
    {Op::Equal, Opcode::equal, Opcode::equal},
    {Op::Xor, Opcode::not_equal, Opcode::not_equal},
};

const BinaryForm* binary_form(Op op) {
  const auto* found = std::ranges::find(binary_forms, op, &BinaryForm::op);
  return found != std::end(binary_forms) ? found : nullptr;
}

class Assembler {
 public:
  Assembler(const ops::Expression& expression, StepSet in_memory, RowFunctions rows)
      : steps_(expression.steps),
        reads_(expression.count_reads()),
        in_memory_(in_memory),
        rows_(rows) {
    code.instructions.reserve(steps_.size() + 1);
  }

  /// Leaves the step's value in the accumulator.
  void load(int step) {
    if (step == accumulator_) return;
    if (is_source(step)) {
      emit({Opcode::load, source(step)});
    } else {
      compute(steps_[step]);
      if (reads_[step] > 1) store(step);
    }
    accumulator_ = step;
  }

  Bytecode code;

 private:
  bool is_source(int step) const {
    return in_memory_[step] || stored_[step] || steps_[step].op == Op::Constant;
  }

  bool is_zero(int step) const {
    return steps_[step].op == Op::Constant && std::bit_cast<int>(steps_[step].number) == 0;
  }

  /// Whether the step is yet to be computed, and only for the reader that asks.
  bool is_private(int step) const { return !is_source(step) && reads_[step] == 1; }

  void emit(const VectorInstruction& instruction) { code.instructions.push_back(instruction); }

  void store(int step) {
    emit({Opcode::store, step});
    stored_[step] = true;
  }

  /// Makes the step readable from memory, which may change the accumulator.
  int source(int step) {
    if (!is_source(step)) load(step);
    if (!is_source(step)) store(step);
    if (in_memory_[step] && std::ranges::count(code.operands, step) == 0)
      code.operands.push_back(step);
    return step;
  }

  /// Applies the instruction, whose sources are ready, to step `first`.
  void apply(int first, const VectorInstruction& instruction) {
    load(first);
    emit(instruction);
  }

  void compute(const Step& step) {
    const std::vector<int>& in = step.arguments;
    if (step.is_activation())
      return apply(in[0], {.opcode = Opcode::activate, .activation = step.activation});
    if (step.op == Op::Add && (add_product(in[0], in[1]) || add_product(in[1], in[0]))) return;
    if (binary_form(step.op) != nullptr) return binary(step, source_one);
    switch (step.op) {
      case Op::Cast: return load(in[0]);
      case Op::Neg: return apply(in[0], {Opcode::negate});
      case Op::Abs: return apply(in[0], {Opcode::absolute});
      case Op::Where: return where(in[0], in[1], in[2]);
      default:
        const int second = in.size() > 1 ? source(in[1]) : source_one;
        apply(in[0], {.opcode = Opcode::call, .a = second, .function = rows_(step.op)});
    }
  }

  /// A comparison gives the source `if_true` where it holds, and else 0.
  void binary(const Step& step, int if_true) {
    const BinaryForm& form = *binary_form(step.op);
    const int a = step.arguments[0];
    const int b = step.arguments[1];
    if (form.swapped && is_source(a) && !is_source(b))
      return apply(b, {*form.swapped, source(a), if_true});
    apply(a, {form.opcode, source(b), if_true});
  }

  bool add_product(int addend, int product) {
    const Step& step = steps_[product];
    const auto is_ready = [&](int factor) { return is_source(factor); };
    if (step.op != Op::Mul || !is_private(product) ||
        !std::ranges::all_of(step.arguments, is_ready)) {
      return false;
    }
    apply(addend, {Opcode::add_product, source(step.arguments[0]), source(step.arguments[1])});
    return true;
  }

  void where(int condition, int if_true, int if_false) {
    const Step& test = steps_[condition];
    const BinaryForm* form = is_private(condition) ? binary_form(test.op) : nullptr;
    if (form != nullptr && form->opcode >= Opcode::less && is_zero(if_false))
      return binary(test, source(if_true));
    if (form != nullptr && test.op == Op::And && is_zero(if_false)) {
      const auto is_bound = [&](int k, Op op) {
        const Step& bound = steps_[test.arguments[k]];
        return bound.op == op && is_private(test.arguments[k]) &&
               steps_[bound.arguments[1]].op == Op::Constant;
      };
      const std::vector<int>& above = steps_[test.arguments[0]].arguments;
      const std::vector<int>& below = steps_[test.arguments[1]].arguments;
      if (is_bound(0, Op::Greater) && is_bound(1, Op::Less) && above[0] == below[0]) {
        const Activation bounds = {{}, steps_[above[1]].number, steps_[below[1]].number};
        return apply(above[0], {Opcode::between, source(if_true), source_one, bounds});
      }
    }
    if (form != nullptr && test.op == Op::Less && is_zero(if_true)) {
      const int size = test.arguments[0];
      if (is_private(size) && steps_[size].op == Op::Abs && steps_[size].arguments[0] == if_false) {
        --reads_[if_false];
        return apply(if_false, {Opcode::flush, source(test.arguments[1])});
      }
    }
    apply(condition, {Opcode::select, source(if_true), source(if_false)});
  }

  const std::vector<Step>& steps_;
  std::vector<int> reads_;
  const StepSet in_memory_;
  const RowFunctions rows_;
  StepSet stored_;
  int accumulator_ = -1;
};

}  // namespace

Bytecode assemble(const ops::Expression& expression, int root, StepSet in_memory,
                  RowFunctions rows) {
  Assembler assembler(expression, in_memory, rows);
  assembler.load(root);
  return std::move(assembler.code);
}

}  // namespace skerry::cpu
