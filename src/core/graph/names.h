#pragma once

#include <map>
#include <set>

#include "core/graph/graph.h"

namespace skerry {

/// Hands out names that all differ.
class UniqueNames {
 public:
  /// Keeps `name` from being made up, so that whoever has it already can claim it later.
  void reserve(const std::string& name) { reserved_.insert(name); }

  /// `name`, the first time. After that, as `make`.
  std::string claim(const std::string& name);

  /// A name that is neither claimed nor reserved: `stem`, or that with a number.
  std::string make(const std::string& stem);

 private:
  std::set<std::string> claimed_;
  std::set<std::string> reserved_;
  std::map<std::string, int> counts_;
};

/// Gives each node, and each value in use, a name that no other has. The first to have a name keeps
/// it, and the same graph always gets the same names. Subgraphs are left alone.
void name_uniquely(Graph& graph);

}  // namespace skerry
