#pragma once

#include "quantize/quantizer.h"

namespace skerry::quantization {

/// The nodes and inputs that the user's lists name. Each is indexed by a value: an input, or the
/// first output of a node.
struct Chosen {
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

/// What becomes of the name of a node that no longer computes anything.
enum class Folded { refused, passed_over };

/// Indexed like `Chosen`. A pattern that is itself the name of a node stands for that one alone.
/// Throws if one matches nothing, and suggests the nearest name.
std::vector<bool> named_nodes(const Graph& graph, const OriginalNames& original,
                              const Strings& patterns, Folded folded = Folded::refused);

/// The same for each list of the settings.
Chosen choose(const Graph& graph, const OriginalNames& original, const Settings& settings);

}  // namespace skerry::quantization
