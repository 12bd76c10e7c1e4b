#pragma once

#include "backends/cpu/simd/kernel_set.h"

// The instructions that an expression is compiled to, and their interpreter. Like kernel_set.h,
// this header may hold no inline code.

namespace skerry::cpu {

/// One row of up to three inputs, each with a step of 1, or of 0 to repeat its element.
struct RowOperands {
  const void* in[3];
  Index step[3];
  void* out;
  Index count;
};

using RowFunction = void (*)(const RowOperands&);

/// What an instruction does to the accumulator `x`. `a` and `b` are its two sources.
enum class Opcode {
  load,  ///< `x = a`
  add,
  subtract,
  subtract_from,  ///< `x = a - x`
  multiply,
  divide,
  divide_into,  ///< `x = a / x`
  add_product,  ///< `x += a * b`, with both roundings
  maximum,
  minimum,
  prelu,
  less,  ///< `x = x < a ? b : 0`, and the other comparisons likewise
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  between,  ///< `x = alpha < x < beta ? a : 0`, with the numbers of `activation`
  select,   ///< `x = x != 0 ? a : b`
  flush,    ///< `x = |x| < a ? 0 : x`
  negate,
  absolute,
  activate,
  store,     ///< `a = x`, where `a` is a temporary
  prefetch,  ///< Asks the cache for a later block of `a`, or without one of the output
  call,      ///< For a function that has no vector code
};

/// The source that is the scalar 1, which also stands for a source that is not used.
inline constexpr int source_one = 48;

struct VectorInstruction {
  Opcode opcode;
  int a = source_one;
  int b = source_one;
  Activation activation;
  RowFunction function = nullptr;  ///< Of `x`, and of `a` if it takes two arguments
};

/// What an instruction reads. Its members have no defaults, so that an array of them is free.
struct VectorSource {
  enum class Kind {
    array,      ///< A float for each position
    scalar,     ///< One float for all positions
    temporary,  ///< `block_floats` floats, which each block of positions uses anew
  };

  const float* data;
  Kind kind;
};

/// The most positions that an interpreter takes through the instructions at a time.
inline constexpr Index block_floats = 256;

/// Runs instructions for `count` positions, and writes the last `x` of each to `out`, which may be
/// one of the arrays.
struct BytecodeRun {
  const VectorInstruction* begin;
  const VectorInstruction* end;
  const VectorSource* sources;
  float* out;
  Index count;
};

struct BytecodeKernels {
  void (*run)(const BytecodeRun& run);

  /// Copies rows, which may be broadcast, into one array. It may write a vector past its end.
  void (*densify)(Rows in, float* out, Index rows, Index columns);

  /// The same for bools, which become 0 and 1.
  void (*densify_bools)(const std::uint8_t* in, Index stride, Index step, float* out, Index rows,
                        Index columns);
};

}  // namespace skerry::cpu
