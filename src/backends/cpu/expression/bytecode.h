#pragma once

#include <bitset>

#include "backends/cpu/simd/bytecode_kernels.h"
#include "core/ops/lowered/expression.h"

namespace skerry::cpu {

static_assert(source_one == ops::Expression::max_steps);

using StepSet = std::bitset<ops::Expression::max_steps>;

/// Instructions that compute one step of an expression. Source `i` is step `i`: an operand, a
/// number, or else a temporary.
struct Bytecode {
  std::vector<VectorInstruction> instructions;
  std::vector<int> operands;  ///< The steps in memory that the instructions read
};

/// Gives the float32 kernel of an operator that has no vector code.
using RowFunctions = RowFunction (*)(Op);

/// Computes step `root` from the numbers of the expression and from the steps `in_memory`.
Bytecode assemble(const ops::Expression& expression, int root, StepSet in_memory,
                  RowFunctions rows);

}  // namespace skerry::cpu
