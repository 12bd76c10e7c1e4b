#pragma once

// The rules of the pipeline, in the order in which they run.

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// A rule that tries `rules` in turn.
template <auto... rules>
constexpr auto first_of = [](Rewriter& r, const Node& node) {
  Vars outputs;
  for (const auto rule : {rules...}) {
    if (outputs.empty()) outputs = rule(r, node);
  }
  return outputs;
};

// The rewriter itself applies these, to each node of their kind that it normalizes.

/// A Reshape reads a 0 in its target as "copy the input's size". So if the target moves an open
/// size to another position, the result need not have that size, and later rules lose track of it.
/// Where no such size can be 0, as with the sides of a convolution's output, this sets `allowzero`,
/// which then changes no result and keeps the sizes known.
void take_target_literally(Rewriter& r, Node& reshape);

/// PyTorch replaces each -1 in the shape of an Expand by 1, which hides that shape's sizes. Where
/// none is -1, this has the Expand read the shape as it was.
void skip_search_for_minus_one(Rewriter& r, Node& expand);

// These keep to ONNX's own operators.

/// Drops what does nothing, and turns computed shapes into constant ones where that is possible.
Vars simplify(Rewriter& r, const Node& node);

/// Computes equal sizes, indices and masks once.
void merge_duplicates(Graph& graph);

/// Finds activations and normalizations that an exporter spelled out in arithmetic.
Vars recognize(Rewriter& r, const Node& node);

/// Folds padding, scales and shifts, and with them BatchNorm, into the layer beside them.
Vars fold_into_layers(Rewriter& r, const Node& node);

// These make lowered nodes.

/// Turns instance and group normalization into one channels-last operator.
Vars lower_group_norm(Rewriter& r, const Node& node);

/// Turns float32 layers into channels-last ones, between Transposes.
Vars lower_layers(Rewriter& r, const Node& node);

/// Moves transpositions toward the outputs, until they cancel.
Vars sink_transposes(Rewriter& r, const Node& node);

/// Merges transpositions into products of computed operands, and finds attention among them.
Vars fuse_products(Rewriter& r, const Node& node);

/// Makes a Concat, a channel shuffle and a Split one pass over the data.
Vars fuse_shuffles(Rewriter& r, const Node& node);

/// Turns a Pow by a whole number from -4 to 4 into products.
Vars expand_whole_powers(Rewriter& r, const Node& node);

/// Turns each group of elementwise float32 nodes into one `ops::Expression`. It is a sweep of its
/// own, and rules after it no longer find those nodes.
void fuse_expressions(Rewriter& r);

/// Makes an expression the epilogue or the prologue of a layer.
Vars fuse_epilogues(Rewriter& r, const Node& node);

/// Makes a ReduceSum, ReduceMean, ReduceMax or ReduceMin part of the expression before it.
Vars fuse_reductions(Rewriter& r, const Node& node);

}  // namespace skerry::passes
