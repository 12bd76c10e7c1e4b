#pragma once

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/formula.h"
#include "core/ops/math/reductions.h"

namespace skerry::gpu {

/// A shape, some of whose axes are reduced.
struct ReducedShape {
  ReducedShape(Shape whole, ops::AxisSet reduced);

  /// `kept` counts the results, and `reduced` the terms of one. The one that steps through
  /// neighbours in memory comes last.
  std::vector<FormulaPrinter::Counter> counters() const;

  Shape shape;
  ops::AxisSet axes;
  Shape kept;  ///< With 1 for the reduced axes
  Index outputs = 1;
  Index terms = 1;

  /// The innermost axes are all kept or all reduced for this many elements.
  Index run = 1;
  ops::AxisSet run_axes;
  bool by_columns = false;  ///< They are kept
};

/// The reduction of a formula over its broadcast inputs.
struct Reducing {
  Reduction op;
  Formula term;
  std::vector<ShapedOperand> inputs;

  /// The terms have the `wide_type` of this, and an empty maximum is its least value.
  DType dtype = DType::f32;

  /// The result, as an expression of `total`.
  std::string finish = "total";

  /// The term's last argument is its position among the terms, as an int. Not for float32.
  bool takes_position = false;
};

/// One launch, or if the results are too few to fill the GPU and the terms are many, two or more.
/// Their order of operations depends only on the shape and the device.
Launches reduction_launches(Binding& io, const Reducing& reducing, const ReducedShape& shape,
                            const Operand& result);

/// What `op` starts from, as source of the `wide_type`.
std::string identity_source(Reduction op, DType dtype);

/// One step of `op`, as an expression of `a` and `b`. The kernel calls their `wide_type` `TOTAL`.
std::string combination_source(Reduction op, DType dtype);

/// The function of math.glsl that takes one step of `op` in float32.
std::string_view float_combiner(Reduction op);

}  // namespace skerry::gpu
