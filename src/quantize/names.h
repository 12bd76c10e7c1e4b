#pragma once

#include "quantize/quantizer.h"

namespace skerry::quantization {

/// The nodes and inputs that the user's lists name. Each is indexed by a value: an input, or the
/// first output of a node.
struct Chosen {
  std::vector<bool> denied;
  std::vector<bool> wide;
};

/// What a model's nodes were called before some were folded into others.
struct OriginalNames {
  explicit OriginalNames(const Graph& graph);

  Strings nodes;
  Strings operators;
};

/// The one of `names`, which are not empty, that is the fewest edits from `name`, whatever the
/// case.
std::string nearest_name(const std::string& name, const Strings& names);

/// Throws if a name or pattern matches nothing, and suggests the nearest name.
Chosen choose(const Graph& graph, const OriginalNames& original, const Settings& settings);

}  // namespace skerry::quantization
