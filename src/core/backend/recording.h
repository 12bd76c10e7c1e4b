#pragma once

#include "core/backend/binding.h"
#include "core/base/function_ref.h"

namespace skerry {

/// One call of a kernel.
struct Call {
  const Kernel& kernel;
  Frame frame;
  const Node* node;  ///< What an error names; may be null
};

/// Calls that a back end has prepared to make again and again, on the same buffers. One thread at a
/// time may use it.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Returns once all calls have finished.
  virtual void replay() = 0;

  /// The same, but one call at a time. Gives the seconds of each.
  virtual std::vector<double> time() = 0;
};

/// Does `work`, and names `node`, unless that is null, in the error that it throws.
void in_node(const Node* node, FunctionRef<void()> work);

}  // namespace skerry
