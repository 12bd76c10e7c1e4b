#pragma once

#include "core/graph/names.h"

namespace skerry::tda4vm {

/// TI's lists of names are cut at commas and have no escapes, so what they name may need another
/// name in the model that TI's tools get.
class NameLists {
 public:
  explicit NameLists(const Model& model);

  /// Changes `name`, to one that nothing in the model has, unless a list can hold it.
  void make_plain(std::string& name);

  bool has_renamed() const { return !renamed_.empty(); }

  /// A paragraph that lists the new names. Empty if there are none.
  std::string note() const;

 private:
  UniqueNames names_;
  Strings renamed_;
};

}  // namespace skerry::tda4vm
