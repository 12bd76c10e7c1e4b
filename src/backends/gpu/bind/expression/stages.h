#pragma once

#include "backends/gpu/bind/expression/reduction.h"

namespace skerry::gpu {

/// Float formulas that read one another, of which some reduce the same axes and keep them as 1.
/// Softmax and the normalizations are such. A *row* is the terms of one result of a reduction.
class Stages {
 public:
  /// Names an input or the result of a stage.
  using Id = int;

  explicit Stages(ops::AxisSet axes) : axes_(axes) {}

  /// It is float32 or bool. Formulas get it as a float.
  Id input(ShapedOperand operand);

  /// `formula` of the `arguments`, which broadcast.
  Id map(Formula formula, std::vector<Id> arguments);

  /// The same, reduced. `finish` gives the result, as an expression of `total`.
  Id reduce(Reduction op, Formula formula, std::vector<Id> arguments, std::string finish = "total");

  /// Has `elements` get the result of a stage.
  void store(Id stage, Operand elements);

  /// One launch if the shapes suit that, and else each stage has its own. Either way, a stage that
  /// alone is stored, and comes last, may take the memory of an input of its shape.
  Launches launches(Binding& io) const;

 private:
  friend class RowPrinter;

  struct Value {
    bool is_input() const { return arguments.empty(); }

    Shape shape;
    std::optional<Operand> elements;  // Of an input, or where a stage is stored
    Formula formula;
    std::vector<Id> arguments;
    std::optional<Reduction> reduction;
    std::string finish;
  };

  Shape shape_of(std::span<const Id> arguments) const;
  std::optional<ReducedShape> common_rows(const DeviceInfo& device) const;
  Launches separate_launches(Binding& io) const;

  ops::AxisSet axes_;
  std::vector<Value> values_;
};

}  // namespace skerry::gpu
