#pragma once

#include <string>

namespace skerry {

/// A node that a target cannot run.
struct UnsupportedNode {
  std::string name;
  std::string op;
  std::string reason;
};

}  // namespace skerry
