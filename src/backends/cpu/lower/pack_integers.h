#pragma once

#include "backends/cpu/quantized/integer_conv.h"
#include "core/ops/lowered/integers.h"
#include "core/passes/rewriter.h"

namespace skerry::cpu {

/// An `ops::IntegerConv`, with the same inputs, whose weights are packed as `packing` says.
struct PackedIntegerConv {
  static constexpr std::string_view name = "PackedIntegerConv";

  void infer(ops::Inference& io) const { conv.infer(io); }

  ops::IntegerConv conv;
  PackedIntegers packing;  ///< Without its words, which are the node's weights
};

/// Chooses the method of an integer layer, and packs its weights for that. It cannot be a `Pack`
/// node, since the method and the packed size depend on the values of the weights.
Vars pack_integers(passes::Rewriter& r, const Node& node);

}  // namespace skerry::cpu
