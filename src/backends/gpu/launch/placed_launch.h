#pragma once

#include "backends/gpu/driver/driver.h"
#include "backends/gpu/launch/launch.h"
#include "core/backend/binding.h"

namespace skerry::gpu {

/// What a kernel writes for the host if it meets a fault.
struct Fault {
  static constexpr Index none = 0;
  static constexpr Index reported = 1;
  static constexpr Index first_operand = 2;  ///< Then one for each operand that is indexed wrongly

  Index kind;
  Index value;
};

/// A launch whose operands have addresses. Only now can its source be written, since a load is 16
/// bytes wide only if its operand is aligned.
class PlacedLaunch {
 public:
  /// With `checks_bounds`, the kernel compares each index with its operand's size.
  PlacedLaunch(const Launch& launch, const Frame& frame, bool checks_bounds);

  /// True if it has no blocks, or if it would copy an input of a Concat that is in place already.
  bool is_idle() const;

  /// Whether one of the two writes memory that the other uses.
  bool conflicts_with(const PlacedLaunch& other) const;

  bool may_fault() const { return checks_bounds_ || launch_.raise_; }

  /// Throws the error that `fault` stands for.
  [[noreturn]] void raise(const Fault& fault) const;

  /// The kernel's source, whose `#include` lines are not yet resolved, and its dispatch, which
  /// lacks the program. `fault` is the address of its `Fault`.
  std::pair<std::string, Dispatch> print(const DeviceInfo& device, Address fault) const;

 private:
  struct Range {
    Address begin;
    Address end;
    Index row_stride;  ///< In bytes; 0 if the rows are dense
    bool is_written;

    bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  };

  std::string accessors(int operand) const;

  const Launch& launch_;
  bool checks_bounds_;
  std::vector<Range> ranges_;  // One for each operand
};

}  // namespace skerry::gpu
