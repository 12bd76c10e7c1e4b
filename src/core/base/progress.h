#pragma once

#include <cstdint>
#include <string_view>

namespace skerry {

/// Where long work reports to. This base class discards everything.
class Progress {
 public:
  virtual ~Progress() = default;

  /// `done` of `total` items of `task` are finished.
  virtual void update(std::string_view /*task*/, std::int64_t /*done*/, std::int64_t /*total*/) {}

  /// Something that the user should know, such as which preprocessing was applied.
  virtual void note(std::string_view /*text*/) {}
  virtual void warn(std::string_view /*text*/) {}
};

}  // namespace skerry
