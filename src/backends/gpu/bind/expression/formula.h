#pragma once

// Functions of the elements at one position of some operands, which broadcast, as kernel source.

#include <array>
#include <bitset>

#include "backends/gpu/launch/launch.h"
#include "core/ops/lowered/expression.h"

namespace skerry::gpu {

/// An operand with the shape that it broadcasts from.
struct ShapedOperand {
  Operand elements;
  Shape shape;
};

/// The body of a function of `x0`, `x1` and so on, which have the types that `Launch::read` gives.
/// It may use math.glsl.
struct Formula {
  std::string body;
  std::string type = "float";  ///< Of its result
  std::string prelude;         ///< Source that must go before it
};

/// The formula that is one expression.
Formula returning(std::string_view expression);

/// Such as "<=" for `Op::LessOrEqual`. Empty if it is no comparison.
std::string_view comparison_symbol(Op op);

/// `activation` of the float `x`, for a kernel that includes math.glsl.
std::string activation_source(const Activation& activation, std::string_view x);

/// The last step of `expression`, before any reduction.
Formula formula_of(const ops::Expression& expression, std::span<const ShapedOperand> inputs);

/// Prints what loads the arguments of formulas, for one position or for four neighbours.
class FormulaPrinter {
 public:
  /// An int of the kernel, which counts through some axes of the shape.
  struct Counter {
    std::string name;
    std::bitset<max_rank> axes;
  };

  /// Each axis of `shape` belongs to one of the `counters`. Four neighbours differ in the last
  /// counter, whose value 4 must divide. The names that it adds start with `prefix`.
  FormulaPrinter(Launch& launch, std::string prefix, Shape shape,
                 std::vector<Counter> counters = {{"i", ~std::bitset<max_rank>()}});

  /// Makes the next argument an element of `operand`.
  void read(const ShapedOperand& operand);

  /// Makes the next argument a variable of the kernel's, which for four positions is a vector.
  void take(const std::string& variable, std::string type = "float");

  /// The offset of the current position in a dense operand of `shape`, as an expression.
  std::string offset_in(const std::string& name, const Shape& shape);

  /// Gives the kernel `formula`, as a function of all arguments so far.
  void define(std::string_view name, const Formula& formula);

  /// Statements that load the arguments for `width` positions: 1 or 4.
  const std::string& loads(int width) const { return width == 1 ? loads_ : wide_loads_; }

  /// The result of a function of `define` after those statements: for 4 positions, a vec4.
  std::string call(std::string_view name, int width) const;

 private:
  struct Argument {
    std::string type;
    std::string one;
    std::array<std::string, 4> four;
  };

  struct Reach {
    std::string offset;  // Lacks the closing bracket after the last counter
    bool has_runs = true;
    bool repeats = false;
  };

  Reach reach(const std::string& name, const Shape& shape);

  Launch& launch_;
  std::string prefix_;
  Shape shape_;
  std::vector<Counter> counters_;
  std::vector<Argument> arguments_;
  std::string loads_;
  std::string wide_loads_;
};

/// A formula, and the elements that get its results.
struct Assignment {
  Formula formula;
  Operand result;
};

/// A launch that computes the `assignments` for each position of `shape`. It loads all inputs of a
/// position before it stores, so a result may lie in the memory of an input of its size. The first
/// result's type is `y0_type`.
Launch formula_launch(std::span<const ShapedOperand> inputs, const Shape& shape,
                      std::span<const Assignment> assignments);

inline Launch formula_launch(std::span<const ShapedOperand> inputs, const Shape& shape,
                             const Assignment& assignment) {
  return formula_launch(inputs, shape, std::span(&assignment, 1));
}

}  // namespace skerry::gpu
