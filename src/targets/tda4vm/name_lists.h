#pragma once

#include "core/graph/names.h"

namespace skerry::tda4vm {

/// TI's tools split their lists of names at commas, and have no escapes. So a node that is listed
/// may need a new name in the model that they get.
class NameLists {
 public:
  explicit NameLists(const Model& model);

  /// If a list cannot hold `name`, replaces it by a plain one that is unused in the model.
  void make_plain(std::string& name);

  bool has_renamed() const { return !renamed_.empty(); }

  /// A paragraph that lists the new names. Empty if there are none.
  std::string note() const;

 private:
  UniqueNames names_;
  Strings renamed_;
};

}  // namespace skerry::tda4vm
