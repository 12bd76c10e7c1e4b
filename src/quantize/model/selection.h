#pragma once

#include "quantize/quantizer.h"

namespace skerry::quantization {

/// The nodes and inputs that the user's options name. Each list is indexed by value: an input of
/// the model, or the first output of a node.
struct Selection {
  std::vector<bool> denied;
  std::vector<bool> wide;
  std::vector<bool> wide_weights;
};

/// What a model's nodes were called before some were folded into others.
struct OriginalNames {
  explicit OriginalNames(const Graph& graph);

  Strings nodes;
  Strings operators;
};

/// How to treat the name of a node that was folded into another: as an error, or by ignoring it.
enum class Folded { refused, passed_over };

/// For each value, whether a pattern matches its node or input. A pattern that is exactly a node's
/// name matches only that node. Throws if a pattern matches nothing, and suggests the nearest name.
std::vector<bool> named_nodes(const Graph& graph, const OriginalNames& original,
                              const Strings& patterns, Folded folded = Folded::refused);

/// Applies `named_nodes` to each list in the options.
Selection select_nodes(const Graph& graph, const OriginalNames& original,
                       const QuantizerConfig& settings);

}  // namespace skerry::quantization
